#include "lib/io/arrays/sparse_input.hpp"

#include <algorithm>
#include <array>

#include "lib/arrays/sparse_algebra.hpp"
#include "lib/arrays/sparsity.hpp"
#include "lib/io/arrays/sparse_builder.hpp"

namespace gpukit::io {
namespace {

template <class T>
Array listed_matrix(const Array& table, const Shape& shape, const InputFile& file, const Workspace& host) {
  const Index lines = table.shape()[0];
  const Index width = table.shape()[1];
  const Spec spec{floating_type(kIsComplex<T>, true), shape, lines};
  admit_sparse(spec, file);
  SparseBuilder<T> builder(spec, divide_up(lines, kGrain), file, host);
  host.workers.for_ranges(lines, kGrain, [&](Index begin, Index end) {
    std::vector<Entry<T>> entries;
    for (Index line = begin; line < end; ++line) {
      const auto cell = [&](Index column) { return table.at(line * width + column).re; };
      entries.push_back({static_cast<std::int32_t>(cell(0)) - 1, static_cast<std::int32_t>(cell(1)) - 1,
                         make_number<T>(cell(2), cell(width - 1))});
    }
    builder.add(begin / kGrain, entries);
  });
  return builder.finish();
}

}  // namespace

std::unique_ptr<Source> from_triplets(std::unique_ptr<Source> source, const InputFile& file, const Reading& reading) {
  const Spec& spec = source->spec();
  if (spec.rank() != 2 || spec.shape[0] == 0 || spec.shape[1] < 3 || spec.shape[1] > 4 || is_complex(spec.dtype))
    return source;
  Array table = source->load(reading.host);
  const Index lines = table.shape()[0];
  const Index width = table.shape()[1];
  const auto cell = [&](Index line, Index column) { return table.at(line * width + column).re; };

  Index whole_lines = 0;
  for (Index line = 0; line < lines; ++line)
    whole_lines += cell(line, 0) == std::rint(cell(line, 0)) && cell(line, 1) == std::rint(cell(line, 1)) ? 1 : 0;
  if (2 * whole_lines < lines) {
    reading.note(file, "its first two columns are not indices, so it is read as a plain table.");
    return loaded_source(std::move(table), spec.metadata.origin.format);
  }
  Shape shape{0, 0};
  for (Index line = 0; line < lines; ++line) {
    for (Index axis = 0; axis < 2; ++axis) {
      const double index = cell(line, axis);
      if (!(index >= 1 && index <= INT32_MAX) || index != std::rint(index))
        file.reject(fmt::format("has the index {} in triplet {}, but --triplets counts in whole numbers from 1.", index,
                                line + 1));
      shape[axis] = std::max(shape[axis], static_cast<Index>(index));
    }
  }
  if (lines > 1 && Shape{std::llround(cell(0, 0)), std::llround(cell(0, 1))} == shape &&
      cell(0, 2) == static_cast<double>(lines - 1))
    file.reject(
        "seems to begin with its sizes, which --triplets would take for an entry. Leave them out with --skip-lines.");
  if (reading.settings.symmetric) shape = Shape(2, std::ranges::max(shape));
  return loaded_source(width == 4 ? listed_matrix<Complex<double>>(table, shape, file, reading.host)
                                  : listed_matrix<double>(table, shape, file, reading.host),
                       "triplets");
}

std::unique_ptr<Source> with_both_triangles(std::unique_ptr<Source> source, const InputFile& file,
                                            const Reading& reading) {
  if (source->spec().shape[0] != source->spec().shape[1]) {
    reading.note(file, "it is not square, so --symmetric leaves it as it is.");
    return source;
  }
  const Workspace& host = reading.host;
  const std::string_view format = source->spec().metadata.origin.format;
  Array half = source->load(host);
  bool lower = false;
  bool upper = false;
  for (Index row = 0; row < half.shape()[0]; ++row) {
    for (Index k = half.csr->offsets()[row]; k < half.csr->offsets()[row + 1]; ++k) {
      if (magnitude(half.at(k)) == 0) continue;
      lower |= half.csr->columns()[k] < row;
      upper |= half.csr->columns()[k] > row;
    }
  }
  if (lower && upper) {
    if (!sparsity_of(half, host.workers).symmetric)
      file.reject("has entries in both triangles that do not mirror each other, so --symmetric does not apply.");
    return loaded_source(std::move(half), format);
  }
  const Array mirrored = sparse_transpose(half, host);
  Array whole = merged_pattern(std::array<const Array*, 2>{&half, &mirrored}, half.dtype(), host);
  const Index size = size_of(half.dtype());
  host.zero(whole.data(), whole.spec.stored() * size);
  for (Index row = 0; row < whole.shape()[0]; ++row) {
    for (Index k = whole.csr->offsets()[row]; k < whole.csr->offsets()[row + 1]; ++k) {
      const Index column = whole.csr->columns()[k];
      const Index at = (column < row) == lower ? find_entry(half, row, column) : find_entry(half, column, row);
      if (at >= 0) std::copy_n(half.data() + at * size, size, whole.data() + k * size);
    }
  }
  return loaded_source(std::move(whole), format);
}

}  // namespace gpukit::io
