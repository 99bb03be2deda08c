// One line of a text table as cells, and one cell as a number.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/common/number.hpp"

namespace gpukit::io {

using Cells = std::vector<std::string_view>;

// Whether it starts with #, % or //, and not with a spreadsheet's error value such as #N/A.
bool is_comment(std::string_view line);

// A separator of ' ' stands for any run of spaces and tabs. Quotes are taken off. Returns whether a comment followed.
bool split_cells(std::string_view line, char separator, Cells& cells);

// The text with each quoted cell on one line; empty if it is so already.
std::optional<std::string> without_quoted_line_ends(std::string_view text);

// How a table's numbers are written.
struct NumberStyle {
  char mark = '.';       // the decimal one
  bool grouped = false;  // the other of point and comma parts thousands
  bool spaced = false;   // so may a plain space; an apostrophe or a fixed space always may

  bool operator==(const NumberStyle&) const = default;

  // Takes in what a cell shows of the style. 1,234 and 1.234 show nothing, since either reads both ways.
  void learn_from(std::string_view cell, char separator);
};

struct CellValue {
  Complex<double> value{};
  bool complex = false;
};

// Also reads NumPy's (1+2j), MATLAB's 1+2i and Fortran's 1.5-100.
std::optional<CellValue> read_cell(std::string_view cell, const NumberStyle& style);

bool is_number(std::string_view cell, char separator);  // in any style
bool has_sure_point(std::string_view cell);             // as 1.5 has, and 1.234 has not
bool is_missing(std::string_view cell);

// A name, a date or a time of day, as opposed to a number with a mistake or a unit in it.
bool is_label(std::string_view cell);

// A cell as text, with its doubled quotes made single.
std::string text_of(std::string_view cell);

}  // namespace gpukit::io
