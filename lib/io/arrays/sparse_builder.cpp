#include "lib/io/arrays/sparse_builder.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "lib/arrays/conversion.hpp"

namespace gpukit::io {
namespace {

// Sorts one row by column and sums its duplicates. Writes it from `kept` on, which is not past `begin`.
template <class T>
Index settle_row(std::int32_t* columns, T* values, Index begin, Index end, Index kept,
                 std::vector<std::pair<std::int32_t, T>>& row, const InputFile& file) {
  if (kept == begin && std::adjacent_find(columns + begin, columns + end, std::greater_equal()) == columns + end)
    return end;
  // In a short row, counting the entries that belong before each is quicker than sorting, as it has no branches.
  constexpr Index kShort = 32;
  row.resize(static_cast<size_t>(end - begin));
  for (Index k = begin; k < end; ++k) {
    Index place = k - begin;
    if (end - begin <= kShort) {
      place = 0;
      for (Index j = begin; j < end; ++j) place += columns[j] < columns[k] + (j < k ? 1 : 0) ? 1 : 0;
    }
    row[place] = {columns[k], values[k]};
  }
  if (end - begin > kShort) std::ranges::stable_sort(row, {}, &std::pair<std::int32_t, T>::first);
  for (const Index first = kept; const auto& [column, value] : row) {
    if (kept == first || columns[kept - 1] != column) {
      columns[kept] = column;
      values[kept++] = value;
    } else if constexpr (std::is_integral_v<T>) {
      if (__builtin_add_overflow(values[kept - 1], value, &values[kept - 1]))
        file.reject("has duplicate entries that overflow 64 bits when summed.");
    } else {
      values[kept - 1] += value;
    }
  }
  return kept;
}

template <class T>
Array gather_as(DType wide, const Spec& spec, const Array& values, Index items,
                const std::function<void(Index, Index, const EntrySink&)>& list, const InputFile& file,
                const Workspace& host) {
  const Array widened = values.dtype() == wide ? Array() : cast_array(values, wide, host);
  const T* const data = (values.dtype() == wide ? values : widened).template data<T>();
  const Index grain = std::max(grain_for(spec.stored() / std::max<Index>(items, 1)), items / 4096);
  SparseBuilder<T> builder(spec.with(wide), divide_up(items, grain), file, host);
  host.workers.for_ranges(items, grain, [&](Index begin, Index end) {
    std::vector<Entry<T>> entries;
    list(begin, end, [&, count = values.spec.stored()](Index row, Index column, Index value) {
      if (row < 0 || row >= spec.shape[0] || column < 0 || column >= spec.shape[1] || value >= count) {
        file.reject(fmt::format("is damaged: it has an entry at ({}, {}), counted from 0, in a matrix of {}.", row,
                                column, describe(spec.shape)));
      }
      entries.push_back({static_cast<std::int32_t>(row), static_cast<std::int32_t>(column), data[value]});
    });
    if (!builder.add(begin / grain, entries)) file.reject("is damaged: it has more entries than it says.");
  });
  Array matrix = builder.finish();
  if (spec.dtype == wide) return matrix;
  Array narrow{matrix.spec.with(spec.dtype), nullptr, host.allocate_bytes(spec.value_bytes()), matrix.csr};
  if (cast_values({matrix.data(), wide, narrow.data(), spec.dtype, matrix.spec.stored()}, host.workers) > 0)
    file.reject(fmt::format("has duplicate entries that overflow {} when summed.", name_of(spec.dtype)));
  return narrow;
}

}  // namespace

void admit_sparse(const Spec& spec, const InputFile& file) {
  if (spec.rank() != 2) file.reject("holds a sparse array that is not a matrix. Save it with two axes.");
  if (std::ranges::min(spec.shape) < 0 || std::ranges::max(spec.shape) > INT32_MAX) {
    file.reject(
        fmt::format("holds a sparse matrix of {}, but a side may be at most {}.", describe(spec.shape), INT32_MAX));
  }
  file.admit(static_cast<double>(spec.bytes()));
}

template <class T>
SparseBuilder<T>::SparseBuilder(const Spec& spec, Index blocks, const InputFile& file, const Workspace& host)
    : spec_(spec), file_(file), host_(host), entries_(host.scratch<Entry<T>>(spec.stored())), starts_(blocks) {
  constexpr Index kPerBand = Index{1} << 16;
  constexpr Index kMostBands = 1024;
  const Index wanted = std::clamp<Index>(spec.stored() / kPerBand, 1, kMostBands);
  while (spec.shape[0] >> band_bits_ >= wanted) ++band_bits_;
  bands_ = divide_up(spec.shape[0], Index{1} << band_bits_);
}

template <class T>
bool SparseBuilder<T>::add(Index block, std::span<const Entry<T>> entries) {
  const Index first = used_.fetch_add(std::ssize(entries));
  if (first + std::ssize(entries) > spec_.stored()) return false;
  if (entries.empty()) return true;
  std::vector<Index>& starts = starts_[block];
  starts.assign(static_cast<size_t>(bands_) + 2, 0);
  starts[0] = first;
  for (const Entry<T>& entry : entries) ++starts[(Index{entry.row} >> band_bits_) + 2];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  for (const Entry<T>& entry : entries) entries_.get()[starts[(Index{entry.row} >> band_bits_) + 1]++] = entry;
  return true;
}

// Puts the band's rows into the matrix from entry `first` on, and returns where they end.
template <class T>
Index SparseBuilder<T>::fill_band(Index band, Index first, Array& matrix) const {
  const auto for_entries = [&](const auto& function) {
    for (const std::vector<Index>& starts : starts_) {
      if (!starts.empty()) std::for_each(entries_.get() + starts[band], entries_.get() + starts[band + 1], function);
    }
  };
  const Index top = band << band_bits_;
  const Index bottom = std::min((band + 1) << band_bits_, spec_.shape[0]);
  Index* const ends = matrix.csr->offsets() + 1;  // first each row's count, then its start, and at last its end
  std::int32_t* const columns = matrix.csr->columns();
  T* const values = matrix.data<T>();
  std::fill(ends + top, ends + bottom, 0);
  for_entries([&](const Entry<T>& entry) { ++ends[entry.row]; });
  std::exclusive_scan(ends + top, ends + bottom, ends + top, first);
  for_entries([&](const Entry<T>& entry) {
    columns[ends[entry.row]] = entry.column;
    values[ends[entry.row]++] = entry.value;
  });
  std::vector<std::pair<std::int32_t, T>> scratch;
  Index kept = first;
  for (Index row = top, begin = first; row < bottom; ++row) {
    kept = settle_row(columns, values, begin, ends[row], kept, scratch, file_);
    begin = std::exchange(ends[row], kept);
  }
  return kept;
}

template <class T>
Array SparseBuilder<T>::finish() {
  spec_.nonzeros = used_;
  Array matrix = host_.allocate(spec_);
  std::vector<Index> firsts(static_cast<size_t>(bands_) + 1);
  for (const std::vector<Index>& starts : starts_) {
    for (Index band = 0; !starts.empty() && band < bands_; ++band) firsts[band + 1] += starts[band + 1] - starts[band];
  }
  std::partial_sum(firsts.begin(), firsts.end(), firsts.begin());
  std::vector<Index> ends(firsts.size());
  host_.workers.for_ranges(bands_, 1, [&](Index band, Index) { ends[band] = fill_band(band, firsts[band], matrix); });

  // Summed duplicates have left gaps between the bands.
  Index* const offsets = matrix.csr->offsets();
  Index kept = offsets[0] = 0;
  for (Index band = 0; band < bands_; kept += ends[band] - firsts[band], ++band) {
    if (kept == firsts[band]) continue;
    std::copy(matrix.csr->columns() + firsts[band], matrix.csr->columns() + ends[band], matrix.csr->columns() + kept);
    std::copy(matrix.data<T>() + firsts[band], matrix.data<T>() + ends[band], matrix.data<T>() + kept);
    for (Index row = band << band_bits_; row < std::min((band + 1) << band_bits_, spec_.shape[0]); ++row)
      offsets[row + 1] -= firsts[band] - kept;
  }
  matrix.spec.nonzeros = kept;
  return matrix;
}

template class SparseBuilder<std::int64_t>;
template class SparseBuilder<std::uint64_t>;
template class SparseBuilder<double>;
template class SparseBuilder<Complex<double>>;

Array gather_sparse(const Spec& spec, const Array& values, Index items,
                    const std::function<void(Index, Index, const EntrySink&)>& list, const InputFile& file,
                    const Workspace& host) {
  if (is_complex(spec.dtype))
    return gather_as<Complex<double>>(DType::kComplex128, spec, values, items, list, file, host);
  if (is_floating(spec.dtype)) return gather_as<double>(DType::kFloat64, spec, values, items, list, file, host);
  if (spec.dtype == DType::kUint64) return gather_as<std::uint64_t>(spec.dtype, spec, values, items, list, file, host);
  return gather_as<std::int64_t>(DType::kInt64, spec, values, items, list, file, host);
}

Array as_indices(const Array& array, const InputFile& file, const Workspace& host) {
  if (is_floating(array.dtype())) file.reject("is damaged: the indices of its sparse matrix are not integers.");
  return cast_array(array, DType::kInt64, host);
}

void require_offsets(const Array& offsets, Index lines, Index entries, const InputFile& file) {
  const std::span all(offsets.data<Index>(), static_cast<size_t>(offsets.spec.stored()));
  if (std::ssize(all) != lines + 1 || all[0] != 0 || !std::ranges::is_sorted(all) || all.back() > entries)
    file.reject("is damaged: the offsets of its sparse matrix do not fit its shape and its entries.");
}

Array from_compressed(const Spec& spec, bool by_rows, const Array& offsets, const Array& indices, const Array& values,
                      const InputFile& file, const Workspace& host) {
  const Array starts = as_indices(offsets, file, host);
  const Array others = as_indices(indices, file, host);
  const Index lines = spec.shape[by_rows ? 0 : 1];
  require_offsets(starts, lines, std::min(others.spec.stored(), values.spec.stored()), file);
  const auto list = [&](Index begin, Index end, const EntrySink& add) {
    for (Index line = begin; line < end; ++line) {
      for (Index k = starts.data<Index>()[line]; k < starts.data<Index>()[line + 1]; ++k)
        add(by_rows ? line : others.data<Index>()[k], by_rows ? others.data<Index>()[k] : line, k);
    }
  };
  return gather_sparse(spec, values, lines, list, file, host);
}

}  // namespace gpukit::io
