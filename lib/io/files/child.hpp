// A process of its own, for a library that a damaged file can crash, or that has one state for a whole process.
#pragma once

#include <mutex>

#include "lib/io/files/input_file.hpp"
#include "lib/system/threads.hpp"

namespace gpukit::io {

// Gives room for the answer, once for each request.
using Reserve = std::function<std::byte*(Index bytes)>;

// It is forked, so it knows all that its parent knew, and it lasts until this is destroyed. Of the parent's open files
// it has none.
class Child {
 public:
  using Serve = std::function<void(std::string_view request, const Reserve& reserve)>;

  // A crash is a file error that says `crashed`.
  Child(const Serve& serve, std::string crashed);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  // Has `serve` called there with the parts joined, and passes its Error on. The answer lasts while `take` runs.
  // Callable from many threads, which take turns.
  void ask(std::initializer_list<std::string_view> request, const Workers& workers,
           const std::function<void(std::string_view answer)>& take);
  std::string ask(std::initializer_list<std::string_view> request, const Workers& workers);

  // The memory of the last answer, which outlives the child.
  [[nodiscard]] std::shared_ptr<std::byte> last_answer() const { return answers_.mapped; }

 private:
  // Memory that both processes see, and that grows on demand.
  struct Mailbox {
    Descriptor file;
    std::shared_ptr<std::byte> mapped;
    Index size = 0;

    char* with_room(Index bytes);
  };

  [[noreturn]] void be_child(const Serve& serve, Descriptor line);

  std::string crashed_;
  std::mutex mutex_;
  Mailbox requests_;
  Mailbox answers_;
  Descriptor line_;  // carries the sizes
  pid_t process_ = -1;
};

// Runs `work` once in a Child, and returns the bytes that it filled in.
std::pair<std::shared_ptr<std::byte>, Index> in_child(const std::function<void(const Reserve&)>& work,
                                                      const std::string& crashed, const Workers& workers);

}  // namespace gpukit::io
