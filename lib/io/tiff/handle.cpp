#include "lib/io/tiff/handle.hpp"

#include <array>
#include <utility>

#include "lib/core/text.hpp"

namespace gpukit::io {
namespace {

// After these warnings the library has made up pixels. The others concern tags.
bool spoils_pixels(std::string_view warning) {
  for (const std::string_view sign :
       {"Premature", "premature", "Line length mismatch", "bad Huffman", "Not enough", "Improper JPEG strip",
        "Corrupt JPEG", "Bad code word", "Uncompressed data", "Discarding"}) {
    if (warning.find(sign) != std::string_view::npos) return true;
  }
  return false;
}

template <bool kError>
int complain(TIFF* /*tiff*/, void* complaint, const char* /*module*/, const char* format, va_list arguments) {
  std::array<char, 200> text{};
  std::vsnprintf(text.data(), text.size(), format, arguments);
  std::string& first = *static_cast<std::string*>(complaint);
  if (first.empty() && (kError || spoils_pixels(text.data()))) first = split(text.data(), "\n\r")[0];
  return 1;  // handled, so nothing is printed
}

TiffHandle& of(thandle_t self) { return *static_cast<TiffHandle*>(self); }

}  // namespace

TiffHandle::TiffHandle(const InputFile& file, const Seekable::Patch& page, std::string* mapped, Offsets offsets)
    : opening_(file.name() + " is a truncated, damaged or unsupported TIFF file"),
      bytes_(file, {page}),
      mapped_(mapped) {
  open(mapped != nullptr ? "r" : offsets == Offsets::kOnDemand ? "rmO" : "rm");
}

void TiffHandle::open(const char* mode) {
  const std::unique_ptr<TIFFOpenOptions, void (*)(TIFFOpenOptions*)> options(LIBTIFF(TIFFOpenOptionsAlloc)(),
                                                                             LIBTIFF(TIFFOpenOptionsFree));
  if (!options) throw std::bad_alloc();
  LIBTIFF(TIFFOpenOptionsSetErrorHandlerExtR)(options.get(), complain<true>, &complaint_);
  LIBTIFF(TIFFOpenOptionsSetWarningHandlerExtR)(options.get(), complain<false>, &complaint_);
  tiff_ = {LIBTIFF(TIFFClientOpenExt)(
               "TIFF", mode, this,
               [](thandle_t self, void* data, tmsize_t count) { return of(self).bytes_.read(data, count); },
               [](thandle_t, void*, tmsize_t) { return tmsize_t{-1}; },
               [](thandle_t self, toff_t offset, int whence) {
                 return static_cast<toff_t>(of(self).bytes_.seek(static_cast<Index>(offset), whence));
               },
               [](thandle_t) { return 0; }, [](thandle_t self) { return static_cast<toff_t>(of(self).bytes_.size()); },
               [](thandle_t self, void** start, toff_t* size) {
                 if (of(self).mapped_ == nullptr) return 0;
                 *start = of(self).mapped_->data();
                 *size = of(self).mapped_->size();
                 return 1;
               },
               [](thandle_t, void*, toff_t) {}, options.get()),
           LIBTIFF(TIFFClose)};
  require(tiff_ != nullptr);
}

void TiffHandle::require(bool done) const {
  bytes_.rethrow();
  if (!done) fail(ErrorKind::kFile, "{}{}{}.", opening_, complaint_.empty() ? "" : ": ", complaint_);
}

}  // namespace gpukit::io
