// What the first lines of a table tell: its separator, its heading, and how it writes numbers.
#pragma once

#include "lib/io/files/input_file.hpp"
#include "lib/io/settings.hpp"
#include "lib/io/text/cells.hpp"

namespace gpukit::io {

struct TableLayout {
  char separator = ',';
  NumberStyle style;
  Index start = 0;                 // of the first row of data, in bytes
  Index first_line = 0;            // the same, as a line number
  size_t width = 0;                // cells a row
  std::vector<bool> numeric;       // the columns in which the last row that was looked at has numbers
  std::vector<std::string> names;  // one a column, or none
  bool indexed = false;            // the first column only numbers the rows
  bool sure_of_points = false;     // some number has a point that cannot part thousands
  Index other_lines = 0;           // titles, units and comments above the data
};

// Empty if these lines hold no row of numbers. Refuses what could be read in two ways.
std::optional<TableLayout> survey_table(std::string_view text, const InputFile& file, const TableSettings& given);

}  // namespace gpukit::io
