// The little of HDF5 that MATLAB's files need. Use it only in a child process, after load_hdf5().
#pragma once

#include "lib/core/array.hpp"
#include "lib/io/files/child.hpp"

namespace gpukit::io {

// Call it before starting a child, which has none of the parent's open files.
void load_hdf5(InputFile* input = nullptr);

// A file, a group or a dataset. A call that fails throws a file error with the file's `failure` as its message.
class Hdf5Object {
 public:
  static Hdf5Object open(InputFile& file, std::string failure);
  static Hdf5Object create_in_memory(std::string failure);

  // HDF5 searches all open objects whenever it opens another, so a walk over many has to close them.
  void close() const;

  [[nodiscard]] bool is_group() const;
  [[nodiscard]] std::vector<std::string> children() const;  // but for links, which could lead to other files
  [[nodiscard]] Hdf5Object child(const std::string& name) const;

  // Empty and -1 if there is no such attribute.
  [[nodiscard]] std::string text(const char* attribute) const;
  [[nodiscard]] Index number(const char* attribute) const;
  void set(const char* attribute, const std::string& value) const;
  void set(const char* attribute, int value) const;

  // Of a dataset of numbers. Complex ones have the members "real" and "imag".
  [[nodiscard]] std::optional<Spec> spec() const;
  void read(DType dtype, void* values) const;
  [[nodiscard]] Hdf5Object add(const std::string& name, const Array& array) const;

  // Of a file in memory, behind `head`.
  void copy_image(std::string_view head, const Reserve& reserve) const;

 private:
  Hdf5Object(std::int64_t id, std::string failure);
  [[nodiscard]] Hdf5Object own(std::int64_t id) const { return {id, failure_}; }
  [[nodiscard]] Hdf5Object type_for(DType dtype) const;
  void set(const char* attribute, std::int64_t type, const void* value) const;
  std::int64_t require(std::int64_t status) const;

  std::string failure_;
  std::int64_t id_;  // as a rule never closed, since the process ends
};

}  // namespace gpukit::io
