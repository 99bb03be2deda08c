// The metadata of one array or group of a Zarr store.
#pragma once

#include <filesystem>

#include "lib/io/containers/attributes.hpp"

namespace gpukit::io {

struct ZarrNode {
  std::filesystem::path folder;
  int version = 3;
  bool is_array = false;
  Attributes metadata;
  Attributes attributes;

  // Empty if the folder is no node. `name` is for messages.
  static std::optional<ZarrNode> read(const std::filesystem::path& folder, const std::string& name);

  // The first entry of OME's multiscales; null if it has none.
  [[nodiscard]] const Attributes& multiscale() const;
  [[nodiscard]] const Attributes& ome() const { return version == 3 ? member_of(attributes, "ome") : attributes; }
};

// The names on the way to a node, without empty ones. Refuses one that leads out of the store.
std::filesystem::path path_in_store(const std::string& part, const std::string& store);

// As version 3 and version 2 name it.
std::string zarr_type_name(DType dtype, int version);

}  // namespace gpukit::io
