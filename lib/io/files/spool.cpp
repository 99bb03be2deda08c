#include "lib/io/files/spool.hpp"

#include <vector>

namespace gpukit::io {

Spool::Spool(OutputFile& file, const std::string& scratch_folder) : file_(file) {
  if (!file.seekable()) waiting_.emplace(scratch_folder);
}

void Spool::reserve(Index bytes) const {
  if (!waiting_) file_.reserve(bytes);
}

void Spool::write_at(Index offset, std::string_view bytes) const {
  waiting_ ? waiting_->write(offset, std::as_bytes(std::span(bytes))) : file_.write_at(offset, bytes);
}

void Spool::finish(Index size, const Workers& workers) {
  if (!waiting_) return file_.truncate(size);
  const Index run = std::min(size, OutputFile::kGzipMember * workers.threads());
  std::vector<std::byte> bytes(static_cast<size_t>(run));
  for (Index offset = 0; offset < size; offset += run) {
    const std::span part(bytes.data(), static_cast<size_t>(std::min(run, size - offset)));
    waiting_->read(offset, part);
    file_.append(as_text(part), workers);
  }
}

}  // namespace gpukit::io
