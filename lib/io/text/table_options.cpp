#include "lib/io/text/table_options.hpp"

#include <algorithm>
#include <cmath>

#include "lib/arrays/conversion.hpp"
#include "lib/core/derive.hpp"
#include "lib/core/text.hpp"

namespace gpukit::io {
namespace {

// With its doubled quotes made single.
std::string text_of(std::string_view cell) {
  std::string text;
  for (size_t at = 0; at < cell.size(); at += cell.substr(at).starts_with(R"("")") ? 2 : 1) text += cell[at];
  return text;
}

template <class T>
bool is_gap(T value) {
  return std::isnan(magnitude(value));
}

template <class T>
void fill_with_means(T* values, Index rows, Index width) {
  for (Index column = 0; column < width; ++column) {
    Complex<long double> sum{};
    long double count = 0;
    for (Index row = 0; row < rows; ++row) {
      if (is_gap(values[row * width + column])) continue;
      const auto value = convert<Complex<double>>(values[row * width + column]);
      sum = {sum.re + value.re, sum.im + value.im};
      ++count;
    }
    const Complex<double> mean{static_cast<double>(sum.re / count), static_cast<double>(sum.im / count)};
    for (Index row = 0; row < rows; ++row) {
      if (is_gap(values[row * width + column])) values[row * width + column] = convert<T>(mean);
    }
  }
}

template <class T>
Index treat(Array& table, Missing treatment) {
  T* const values = table.data<T>();
  const Index rows = table.shape()[0];
  const Index width = table.spec.rank() > 1 ? table.shape()[1] : 1;
  std::vector<Index> whole;
  for (Index row = 0; row < rows; ++row) {
    if (std::none_of(values + row * width, values + (row + 1) * width, is_gap<T>)) {
      whole.push_back(row);
    } else if (treatment == Missing::kDrop) {
      table.spec.metadata.dropped_rows.push_back(row);
    }
  }
  if (treatment == Missing::kMean) {
    fill_with_means(values, rows, width);
  } else {
    for (Index row = 0; row < std::ssize(whole); ++row) {
      if (whole[row] > row) std::copy_n(values + whole[row] * width, width, values + row * width);
    }
    table.spec.shape[0] = std::ssize(whole);
    table.spec.metadata.row_names = rows_picked(table.spec.metadata.row_names, whole);
  }
  return rows - std::ssize(whole);
}

}  // namespace

std::vector<std::string> column_names(const Cells& header, size_t unnamed) {
  std::vector<std::string> names(unnamed);
  std::ranges::transform(header, std::back_inserter(names), text_of);
  return names;
}

ChosenColumns::ChosenColumns(std::vector<std::string> names, size_t width, const InputFile& file,
                             const Reading& reading)
    : names_(std::move(names)), width_(static_cast<Index>(width)), file_(file) {
  const TableSettings& given = reading.settings.table;
  if (!given.index.empty()) {
    index_ = columns_named(given.index, "--index").first - 1;
    reading.leave_out("the names of its rows");
  }
  for (const std::string& item : given.columns) {
    const auto [first, last] = columns_named(item, "--columns");
    for (Index c = first; c <= last; ++c) columns.push_back(static_cast<size_t>(c - 1));
  }
  for (size_t c = 0; c < width && given.columns.empty(); ++c) {
    if (c != index_) columns.push_back(c);
  }
  if (columns.size() < width) reading.leave_out("its other columns");
}

// The first and last column that a name, a position or a range means, counted from 1.
std::pair<Index, Index> ChosenColumns::columns_named(const std::string& item, std::string_view option) const {
  const auto ends = split(item, "-");
  const Index named = std::ranges::find(names_, item) - names_.begin() + 1;
  const bool by_name = named <= std::ssize(names_) && to_index(item).value_or(INT64_MAX) > width_;
  const Index first = by_name ? named : to_index(ends[0]).value_or(0);
  const Index last = by_name ? named : to_index(ends.back()).value_or(0);
  if (first < 1 || last < first || last > width_ || (!by_name && ends.size() > 2))
    refuse("{} names '{}', but {} has {}.{}", option, excerpt(item), file_.name(), counted(width_, "column"),
           suggestion(item, names_));
  return {first, last};
}

std::string ChosenColumns::describe(size_t column) const {
  return has_name(column) ? fmt::format("{} '{}'", column + 1, excerpt(names_[column])) : std::to_string(column + 1);
}

void ChosenColumns::name(Array& table, const std::function<void(const RowVisitor&)>& for_rows) const {
  Metadata& metadata = table.spec.metadata;
  for (const size_t c : columns) {
    if (!names_.empty()) metadata.columns.push_back(names_[c]);
  }
  if (!index_) return;
  const size_t index = *index_;
  const auto rows = std::make_shared<RowNames>(RowNames{names_.empty() ? "" : names_[index]});
  for_rows([&](const Cells& cells) { rows->names.push_back(index < cells.size() ? text_of(cells[index]) : ""); });
  if (std::ssize(rows->names) != table.shape()[0])
    file_.reject("has empty rows, which --index has no names for. Add --empty-rows skip.");
  metadata.row_names = rows;
}

void treat_missing(Array& table, const InputFile& file, const Reading& reading) {
  const Missing treatment = reading.settings.table.missing;
  if (treatment == Missing::kKeep || !is_floating(table.dtype())) return;
  if (table.dtype() == DType::kFloat16) table = cast_array(table, DType::kFloat32, reading.host);
  const Index rows = visit_floating(table.dtype(), [&]<class T>(T) { return treat<T>(table, treatment); });
  if (rows == 0) return;
  reading.note(file, fmt::format("{} had missing values, and {} {}.", counted(rows, "row"), rows == 1 ? "was" : "were",
                                 treatment == Missing::kDrop ? "left out" : "filled with the columns' means"));
  reading.leave_out("which values are missing");
}

}  // namespace gpukit::io
