// SigMF: samples in NAME.sigmf-data, described by JSON in NAME.sigmf-meta. NAME.sigmf is a tar archive of the two.
#pragma once

#include <string>

namespace gpukit::io {

// The other file of the pair. Empty if the name is of neither.
inline std::string sigmf_partner(const std::string& path) {
  const bool meta = path.ends_with(".sigmf-meta");
  return meta || path.ends_with(".sigmf-data") ? path.substr(0, path.size() - 4) + (meta ? "data" : "meta") : "";
}

}  // namespace gpukit::io
