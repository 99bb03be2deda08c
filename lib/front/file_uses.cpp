#include "lib/front/file_uses.hpp"

#include <sys/stat.h>

#include <filesystem>

#include "lib/core/error.hpp"
#include "lib/io/files/siblings.hpp"
#include "lib/io/format_choice.hpp"
#include "lib/io/radio/sigmf.hpp"
#include "lib/io/sources.hpp"

namespace gpukit {

bool is_same_file(const std::string& a, const std::string& b, const Job& job) {
  if (a.empty() || b.empty() || b == "-") return false;
  struct stat first{};
  struct stat second{};
  if ((a == "-" ? fstat(job.input, &first) : stat(job.locate(a).c_str(), &first)) == 0) {
    return (S_ISREG(first.st_mode) || S_ISDIR(first.st_mode)) && stat(job.locate(b).c_str(), &second) == 0 &&
           first.st_dev == second.st_dev && first.st_ino == second.st_ino;
  }
  std::error_code unreadable;
  const auto place = [&](const std::string& path) {
    return std::filesystem::weakly_canonical(std::filesystem::absolute(job.follow(path)), unreadable);
  };
  return place(a) == place(b) && !unreadable;
}

void require_nothing_lost(const std::vector<FileRead>& read, const std::string& output, const Job& job) {
  for (const FileRead& file : read) {
    if (!file.unread.empty() &&
        (is_same_file(file.path, output, job) || is_same_file(io::sigmf_partner(file.path), output, job)))
      refuse("writing the result over {} would lose {}. Write to another file.", output, file.unread);
    if (io::is_store(output, job) && file.path != "-" && !is_same_file(file.path, output, job) &&
        io::lies_in_folder(job.locate(file.path), job.locate(output)))
      refuse("the input {} lies within {}, and would be lost with the rest of that. Write to another store.", file.path,
             output);
  }
}

void require_own_files(const std::vector<SideFile>& sides, const std::vector<FileRead>& read,
                       const std::vector<std::string>& outputs, const Job& job) {
  for (auto side = sides.begin(); side != sides.end(); ++side) {
    if (job.stream_named(side->path)) continue;
    for (const FileRead& file : read) {
      if (is_same_file(file.path, side->path, job))
        refuse("{} would replace {}, which is an input. Give it a file of its own.", side->option, side->path);
    }
    for (const std::string& output : outputs) {
      if (output != "-" && is_same_file(io::place_of_output(output), side->path, job))
        refuse("{} and -o need a file each, but both name {}.", side->option, side->path);
    }
    for (auto other = sides.begin(); other != side; ++other) {
      if (other->path != "-" && is_same_file(other->path, side->path, job))
        refuse("{} and {} need a file each, but both name {}.", other->option, side->option, side->path);
    }
  }
}

}  // namespace gpukit
