// --history: a solver's residuals as a table, or as a plot.
#pragma once

#include "lib/core/facts.hpp"
#include "lib/io/files/output_file.hpp"

namespace gpukit {

// Takes "history" out of the result. The file's name decides the form: .svg, .tsv, or else CSV.
void write_history(Facts& result, io::OutputFile& file);

}  // namespace gpukit
