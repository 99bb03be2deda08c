// What the first lines of a table tell of the rest.
#pragma once

#include <string>

#include "lib/io/settings.hpp"
#include "lib/io/text/cells.hpp"

namespace gpukit::io {

struct TableLayout {
  char separator = ',';
  NumberStyle style;
  Index start = 0;            // of the first row of data, in bytes
  Index first_line = 0;       // the same, as a line number
  std::vector<bool> numeric;  // for each column; the others are left out
  std::vector<bool> vacant;   // those that are left out because they are empty
  size_t least_cells = 0;     // a row may end after its last number
  Index comment_lines = 0;    // before the data
  std::vector<std::string> notes;
  std::string ambiguity;  // if there is one, the message after the file's name
};

// Empty if these lines hold no row of data. `whole` says that they are all of the file.
std::optional<TableLayout> survey_table(std::string_view text, bool whole, const TableSettings& given);

}  // namespace gpukit::io
