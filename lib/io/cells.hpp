// One line of a text table as cells, and one cell as a number.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "kernels/common/number.hpp"

namespace gpukit::io {

// A separator of ' ' stands for any run of spaces and tabs. Quotes are taken off, and a # comment is left out.
void split_cells(std::string_view line, char separator, std::vector<std::string_view>& cells);

struct CellValue {
  Complex<double> value{};
  bool complex = false;
  bool decimal_comma = false;
};

// Also reads NumPy's (1+2j), MATLAB's 1+2i, and 1,5.
std::optional<CellValue> read_cell(std::string_view cell);

// Whether a cell such as 12,345 could as well hold a thousands separator.
bool could_be_grouped(std::string_view cell);

// The separator under which the first lines hold the most numbers.
char guess_separator(std::string_view text);

}  // namespace gpukit::io
