// Keeps a command from writing over what it must not.
#pragma once

#include <string>
#include <vector>

#include "lib/system/job.hpp"

namespace gpukit {

// A file that a command has opened.
struct FileRead {
  std::string path;    // without its :PART
  std::string unread;  // what it holds besides the array that was taken from it
};

// A file that is written beside the result, such as a history.
struct SideFile {
  std::string option;
  std::string path;
};

// Whether two paths, or standard input and a path, lead to one regular file, existing or not.
bool is_same_file(const std::string& a, const std::string& b, const Job& job);

// A result may replace an input, but not one that holds more than was read.
void require_nothing_lost(const std::vector<FileRead>& read, const std::string& output, const Job& job);

// A side file replaces no input, no other side file, and no output.
void require_own_files(const std::vector<SideFile>& sides, const std::vector<FileRead>& read,
                       const std::vector<std::string>& outputs, const Job& job);

}  // namespace gpukit
