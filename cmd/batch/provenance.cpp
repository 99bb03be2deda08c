#include "cmd/batch/provenance.hpp"

#include <sys/xattr.h>
#include <zlib.h>

#include <array>
#include <filesystem>

#include "lib/io/format_choice.hpp"

namespace gpukit::batch {

std::string provenance_of(const Listed& input) {
  const std::string name = std::filesystem::path(input.path.substr(input.root)).lexically_normal().relative_path();
  return fmt::format("{:08x}", crc32_z(0, reinterpret_cast<const Bytef*>(name.data()), name.size()));
}

bool was_made_from(const std::string& output, const Listed& input, const Job& job) {
  std::array<char, 16> mark{};
  getxattr(job.locate(io::place_of_output(output)).c_str(), kProvenanceAttribute, mark.data(), mark.size() - 1);
  return mark.data() == provenance_of(input);
}

}  // namespace gpukit::batch
