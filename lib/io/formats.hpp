// Each format's reader and writer. Private to this folder.
#pragma once

#include "lib/core/endpoints.hpp"
#include "lib/io/input_file.hpp"
#include "lib/io/output_file.hpp"

namespace gpukit::io {

// The base of the sources that keep their file.
class FileSource : public Source {
 public:
  [[nodiscard]] const Spec& spec() const final { return spec_; }
  void prefetch(const std::function<bool()>& wanted) final { file_.prefetch(wanted); }

 protected:
  explicit FileSource(InputFile file) : file_(std::move(file)) {}

  // Values of uint8 and uint16 are on a picture's scale, whatever file they come from.
  void set_spec(Spec spec, bool picture = false) {
    spec_ = std::move(spec);
    spec_.metadata.picture = picture;
    if (spec_.dtype == DType::kUint8 || spec_.dtype == DType::kUint16) spec_.metadata.depth = spec_.dtype;
  }

  InputFile file_;

 private:
  Spec spec_;
};

// Values as they lie in memory.
struct BinaryLayout {
  Spec spec;
  Index offset = 0;
  bool fortran_order = false;
  bool big_endian = false;
};

std::unique_ptr<Source> open_binary(InputFile file, const BinaryLayout& layout, Log& log);
std::unique_ptr<Source> open_npy(InputFile file, Log& log);
std::unique_ptr<Source> open_matrix_market(InputFile file);
std::unique_ptr<Source> open_table(InputFile file, Log& log);
std::unique_ptr<Source> open_png(InputFile file);
std::unique_ptr<Source> open_jpeg(InputFile file);
std::unique_ptr<Source> open_bmp(InputFile file);

std::string npy_header(const Spec& spec);
void write_matrix_market(const Array& array, OutputFile& file, const Workers& workers);
void write_table(const Array& array, char separator, OutputFile& file, const Workers& workers);
void print_array(const Array& array, bool shorten, OutputFile& file, const Workers& workers);

// These take H x W x channels, of uint8 or, for PNG, uint16.
void write_png(const Array& picture, OutputFile& file, const Workers& workers);
void write_jpeg(const Array& picture, int quality, OutputFile& file, Log& log);
void write_bmp(const Array& picture, OutputFile& file);

}  // namespace gpukit::io
