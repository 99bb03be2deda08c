#include "lib/io/gzip.hpp"

#define ZLIB_CONST
#include <zlib.h>

#include <memory>

#include "lib/core/error.hpp"

namespace gpukit::io {
namespace {

constexpr int kGzipWindow = MAX_WBITS + 16;
constexpr size_t kPiece = size_t{1} << 20;

}  // namespace

std::string gunzip(std::string_view bytes, const std::string& name) {
  z_stream stream{};
  if (inflateInit2(&stream, kGzipWindow) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, int (*)(z_stream*)> owner(&stream, inflateEnd);
  std::string result;
  while (true) {
    const size_t offered = std::min(bytes.size(), kPiece);
    result.resize(result.size() + kPiece);
    stream.next_in = reinterpret_cast<const Bytef*>(bytes.data());
    stream.avail_in = static_cast<uInt>(offered);
    stream.next_out = reinterpret_cast<Bytef*>(&result[result.size() - kPiece]);
    stream.avail_out = kPiece;
    const int status = inflate(&stream, Z_NO_FLUSH);
    bytes.remove_prefix(offered - stream.avail_in);
    result.resize(result.size() - stream.avail_out);
    if (status == Z_STREAM_END && bytes.find_first_not_of('\0') == std::string_view::npos) return result;
    if (status != Z_OK && (status != Z_STREAM_END || inflateReset(&stream) != Z_OK)) {
      fail(ErrorKind::kFile, "{} is a {} gzip file.", name, status == Z_BUF_ERROR ? "truncated" : "damaged");
    }
  }
}

std::string gzip(std::string_view bytes) {
  z_stream stream{};
  if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, kGzipWindow, MAX_MEM_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
    throw std::bad_alloc();
  const std::unique_ptr<z_stream, int (*)(z_stream*)> owner(&stream, deflateEnd);
  std::string result(deflateBound(&stream, bytes.size()), '\0');
  stream.next_in = reinterpret_cast<const Bytef*>(bytes.data());
  stream.avail_in = static_cast<uInt>(bytes.size());
  stream.next_out = reinterpret_cast<Bytef*>(result.data());
  stream.avail_out = static_cast<uInt>(result.size());
  if (deflate(&stream, Z_FINISH) != Z_STREAM_END) fail(ErrorKind::kFile, "zlib could not compress the output.");
  result.resize(stream.total_out);
  return result;
}

}  // namespace gpukit::io
