#include "lib/io/files/gzip.hpp"

#include <zlib.h>

#include "lib/core/error.hpp"
#include "lib/io/files/scanner.hpp"

namespace gpukit::io {
namespace {

constexpr int kGzipWindow = MAX_WBITS + 16;
constexpr int kEitherWindow = MAX_WBITS + 32;
constexpr Index kPiece = Index{1} << 20;

// Unpacks without keeping anything, and returns the size. The file's last field is that size modulo 2^32; once the
// field has proved untrue, a fair sample of the file is enough to refuse it.
Index measure(const InputFile& file, const Workers& workers) {
  constexpr Index kFairShare = 32;
  const Index stated = read_number<std::uint32_t>(file.text(file.size() - 4, 4).data());
  Inflater inflater(file, 0, file.size());
  std::vector<std::byte> piece(kPiece);
  for (Index total = 0;;) {
    workers.check_cancelled();
    const Index count = inflater.read(piece);
    total += count;
    const double share = static_cast<double>(inflater.position()) / static_cast<double>(file.size());
    if (total > file.limit() || (total > stated && share * kFairShare > 1))
      file.admit(static_cast<double>(total) / share);
    if (count < kPiece) return total;
  }
}

}  // namespace

Inflater::Inflater(const InputFile& file, Index begin, Index end)
    : file_(&file), next_(begin), end_(end), stream_(new z_stream{}, [](z_stream* stream) {
        inflateEnd(stream);
        delete stream;
      }) {
  if (inflateInit2(stream_.get(), kEitherWindow) != Z_OK) throw std::bad_alloc();
}

Index Inflater::position() const { return next_ - stream_->avail_in; }

bool Inflater::refill() {
  constexpr Index kInputPiece = Index{64} << 10;
  if (stream_->avail_in > 0) return true;
  input_ = file_->text(next_, std::min(kInputPiece, end_ - next_));
  next_ += std::ssize(input_);
  stream_->next_in = reinterpret_cast<const Bytef*>(input_.data());
  stream_->avail_in = static_cast<uInt>(input_.size());
  return !input_.empty();
}

Index Inflater::read(std::span<std::byte> bytes) {
  z_stream& stream = *stream_;
  Index done = 0;
  while (done < std::ssize(bytes) && !finished_) {
    refill();
    const auto room = static_cast<uInt>(std::min(std::ssize(bytes) - done, kPiece));
    stream.next_out = reinterpret_cast<Bytef*>(bytes.data() + done);
    stream.avail_out = room;
    const int status = inflate(&stream, Z_NO_FLUSH);
    done += room - stream.avail_out;
    if (status == Z_STREAM_END) {
      for (; refill() && *stream.next_in == 0; --stream.avail_in) ++stream.next_in;  // padding
      finished_ = stream.avail_in == 0;
      inflateReset(&stream);
    } else if (status != Z_OK) {
      file_->reject(status == Z_BUF_ERROR ? "is truncated: its compressed data ends early."
                                          : "is damaged: its compressed data does not unpack or fails its checksum.");
    }
  }
  return done;
}

InputFile gunzip(const InputFile& file, const InputFile::Screen& screen, const Workers& workers) {
  constexpr Index kHarmless = Index{64} << 20;
  constexpr Index kOrdinaryRatio = 20;
  Inflater inflater(file, 0, file.size());
  std::string bytes;
  bool measured = false;
  for (Index wanted = InputFile::kHead;; wanted = kPiece) {
    workers.check_cancelled();
    const Index before = std::ssize(bytes);
    bytes.resize(static_cast<size_t>(before + wanted));
    const Index count = inflater.read(std::as_writable_bytes(std::span(bytes)).last(static_cast<size_t>(wanted)));
    bytes.resize(static_cast<size_t>(before + count));
    if (count < wanted) return file.unpacked(file.name(), std::move(bytes));
    if (before == 0) screen(file, bytes);
    // A file that starts to look like a bomb, or like too much, is measured before any more of it is kept.
    const Index safe = std::min(file.limit() / 4, std::max(kHarmless, kOrdinaryRatio * inflater.position()));
    if (!measured && before + count > safe) {
      bytes.reserve(static_cast<size_t>(measure(file, workers) + kPiece));
      measured = true;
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
