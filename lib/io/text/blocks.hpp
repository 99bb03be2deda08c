// Text in blocks of whole lines, which threads read and parse side by side. The file is never in memory as a whole.
#pragma once

#include "lib/io/files/input_file.hpp"

namespace gpukit::io {

// Thrown by a parser. Only then are the lines before it counted.
struct Flaw {
  const char* place;    // in the block's text
  std::string message;  // follows "<file>, line <number>"
};

class TextBlocks {
 public:
  // `start` is the start of a line.
  TextBlocks(const InputFile& file, Index start, Index block_bytes)
      : file_(file), start_(start), block_bytes_(block_bytes) {}

  [[nodiscard]] Index count() const { return divide_up(file_.size() - start_, block_bytes_); }

  // Calls parse(block, text). The text ends in a line end, unless it is empty. Of several flaws the first is reported.
  void parse(const Workers& workers, const std::function<void(Index, std::string_view)>& parse) const;

 private:
  const InputFile& file_;
  Index start_;
  Index block_bytes_;
};

// Refuses a file that ends, with no line end, in a number with fewer digits than all those before it have.
void require_whole_last_number(const InputFile& file);

// The lines that start within the first `bytes` of a file.
std::string first_lines(const InputFile& file, Index bytes);

}  // namespace gpukit::io
