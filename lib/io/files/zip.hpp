// Zip archives. They are read through libzip.
#pragma once

#include <vector>

#include "lib/io/files/seekable.hpp"

struct zip;

namespace gpukit::io {

class ZipReader {
 public:
  // The file must outlive this.
  explicit ZipReader(const InputFile& file);

  [[nodiscard]] const std::vector<std::string>& names() const { return names_; }

  // At most `most` bytes of a member, as a file called `name`. A whole member has passed its checksum.
  [[nodiscard]] InputFile extract(size_t index, std::string name, const Workers& workers, Index most = INT64_MAX) const;

 private:
  const InputFile& file_;
  std::unique_ptr<Seekable> bytes_;
  std::shared_ptr<zip> archive_;
  std::vector<std::string> names_;
};

struct ZipMember {
  std::string name;
  std::string head;
  std::string_view body;
};

void write_zip(const std::vector<ZipMember>& members, OutputFile& file, bool deflates, const Workers& workers);

}  // namespace gpukit::io
