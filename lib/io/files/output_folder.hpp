#pragma once

#include <mutex>
#include <set>

#include "lib/io/files/descriptor.hpp"

namespace gpukit::io {

// A folder that appears at its path whole or not at all. It is filled under a hidden name, and then moved into place.
class OutputFolder {
 public:
  // The hidden folder lies beside the path `neighbour`, on the file system of its target. `name` is for messages.
  OutputFolder(std::string name, const std::string& neighbour, Job& job);
  OutputFolder(const OutputFolder&) = delete;
  OutputFolder& operator=(const OutputFolder&) = delete;
  ~OutputFolder();

  // Makes or replaces a file, and the folders that lead to it. Callable from many threads.
  void write(const std::string& relative_path, std::string_view bytes);

  void set_attribute(const std::string& name, const std::string& value) const;

  // The first waits until all is on the disk. The second replaces whatever is at `target`, a path of this process.
  void sync();
  void move_to(const std::string& target);

 private:
  void replace_in_two_steps(const std::string& target);
  [[noreturn]] void fail_system() const;

  std::string name_;
  Job& job_;
  std::string temporary_;
  Descriptor folder_;
  bool local_;  // the whole file system can be synced at once
  std::mutex mutex_;
  std::set<std::string> subfolders_;
};

}  // namespace gpukit::io
