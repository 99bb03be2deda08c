// One line of a text table as cells, and one cell as a number.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/common/number.hpp"

namespace gpukit::io {

using Cells = std::vector<std::string_view>;

bool is_comment(std::string_view line);

// A separator of ' ' stands for any run of spaces and tabs. Quotes are taken off. Comments and empty cells at the end
// are left out.
void split_cells(std::string_view line, char separator, Cells& cells);

// The separator under which the last lines hold the most numbers.
char guess_separator(std::string_view text);

// The text with each quoted cell on one line; empty if it is so already.
std::optional<std::string> without_quoted_line_ends(std::string_view text);

// How a table's numbers are written.
struct NumberStyle {
  char mark = '.';       // the decimal one
  bool grouped = false;  // the other of point and comma parts thousands
  bool spaced = false;   // so may a plain space; an apostrophe or a fixed space always may

  bool operator==(const NumberStyle&) const = default;
};

struct CellValue {
  Complex<double> value{};
  bool complex = false;
};

// Also reads NumPy's (1+2j) and MATLAB's 1+2i.
std::optional<CellValue> read_cell(std::string_view cell, const NumberStyle& style);

// In any style.
bool is_number(std::string_view cell, char separator);

// A name, a date or a time of day, as opposed to a number with a mistake or a unit in it.
bool is_label(std::string_view cell);

bool marks_missing_value(std::string_view cell);

// What a table's cells tell of its style. 1,234 and 1.234 tell nothing, since either reads both ways.
class StyleEvidence {
 public:
  explicit StyleEvidence(char separator) : separator_(separator) {}

  void add(std::string_view cell);
  void add(const StyleEvidence& later);
  [[nodiscard]] NumberStyle style() const;

 private:
  char separator_;
  std::optional<char> grouped_mark_;  // of the first number that is surely grouped
  bool decimal_comma_ = false;
};

}  // namespace gpukit::io
