// Where each input's result goes.
#pragma once

#include "cmd/batch/listing.hpp"

namespace gpukit::batch {

// Text with {stem}, {name}, {dir} and {index} in it. A brace is doubled to stand for itself.
class NameTemplate {
 public:
  explicit NameTemplate(std::string text);

  // What is put in is not looked at again, so a file's name may hold braces.
  [[nodiscard]] std::string expand(const Listed& input, Index index) const;

  [[nodiscard]] bool uses_index() const { return expand({"a"}, 0) != expand({"a"}, 1); }

 private:
  std::string text_;
};

// Drops the logs and tables that the batch itself writes, should they lie in a folder that it reads.
void leave_out(std::vector<Listed>& inputs, const Words& accounts, const Job& job);

// Refuses two inputs with one output, and an output that would replace another input. With `resumed`, a file that was
// found and is another's output is an earlier or a concurrent run's, and is dropped, so that all runs list alike.
void settle_outputs(std::vector<Listed>& inputs, const NameTemplate& names, bool resumed, bool recursive,
                    const Job& job);

}  // namespace gpukit::batch
