// Where each input's result goes.
#pragma once

#include "cmd/batch/listing.hpp"
#include "cmd/batch/shard.hpp"

namespace gpukit::batch {

// Text with {input}, {stem}, {name}, {dir} and {index} in it. A brace is doubled to stand for itself.
class NameTemplate {
 public:
  explicit NameTemplate(std::string text);

  // What is put in is not looked at again, so a file's name may hold braces.
  [[nodiscard]] std::string expand(const Listed& input, Index index) const;

  [[nodiscard]] bool uses_index() const { return expand({"a"}, 0) != expand({"a"}, 1); }

 private:
  std::string text_;
};

// Whether one of a chain's input words depends on the batch's input.
bool is_template(std::string_view word);

// The files that a batch reads or writes besides its inputs and their outputs.
struct OtherFiles {
  Words written;  // every shard's log and table
  Words read;     // the list, and the files that the command names
};

// Drops the batch's own logs and tables from the inputs found in folders. Refuses one that would replace another file.
void settle_accounts(std::vector<Listed>& inputs, const OtherFiles& others, const Job& job);

struct Resumption {
  bool skip_existing;
  Shard shard;
  bool recursive;
};

// Refuses two files with one name, and an output that would replace another input. But a file that was found, and
// that an earlier run or another shard marked as its output, is dropped, so that all runs list alike.
// Returns how many were.
Index settle_outputs(std::vector<Listed>& inputs, const std::vector<NameTemplate>& templates, const OtherFiles& others,
                     const Resumption& resumption, const Job& job);

}  // namespace gpukit::batch
