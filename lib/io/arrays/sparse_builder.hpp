// From entries in any order to compressed rows, on all threads.
#pragma once

#include <atomic>

#include "lib/io/codecs.hpp"

namespace gpukit::io {

template <class T>
struct Entry {
  std::int32_t row;
  std::int32_t column;
  T value;
};

// Refuses a sparse matrix that is too large to index, or whose compressed rows would pass the file's limit.
void admit_sparse(const Spec& spec, const InputFile& file);

// Entries arrive in blocks, and each block is dealt out to bands of rows while it is in the cache. Each band is then
// small enough to be sorted there. Duplicates are summed in the order of the blocks, whatever the number of threads.
// T is int64_t, uint64_t, double or Complex<double>.
template <class T>
class SparseBuilder {
 public:
  // `spec` has T's type, and the most entries that will be added.
  SparseBuilder(const Spec& spec, Index blocks, const InputFile& file, const Workspace& host);

  // Once for a block, from any thread. The indices must lie inside the matrix. False if there is no room left.
  bool add(Index block, std::span<const Entry<T>> entries);

  Array finish();

 private:
  Index fill_band(Index band, Index first, Array& matrix) const;

  Spec spec_;
  const InputFile& file_;
  const Workspace& host_;
  int band_bits_ = 0;  // a band has 2^band_bits_ rows
  Index bands_;
  std::shared_ptr<Entry<T>> entries_;
  std::atomic<Index> used_ = 0;
  std::vector<std::vector<Index>> starts_;  // by block, where each band's entries start; empty for an empty block
};

// Takes the position of an entry, and of its value in an array.
using EntrySink = std::function<void(Index row, Index column, Index value)>;

// The matrix of `spec`, whose `values` are placed by list(begin, end, add) for runs of `items`. Checks every index.
Array gather_sparse(const Spec& spec, const Array& values, Index items,
                    const std::function<void(Index, Index, const EntrySink&)>& list, const InputFile& file,
                    const Workspace& host);

// Refuses offsets of compressed rows or columns unless they are `lines` + 1, and rise from 0 to at most `entries`.
void require_offsets(const Array& offsets, Index lines, Index entries, const InputFile& file);

// As int64. Refuses an array that does not hold integers.
Array as_indices(const Array& array, const InputFile& file, const Workspace& host);

// A matrix in compressed rows, or compressed columns.
Array from_compressed(const Spec& spec, bool by_rows, const Array& offsets, const Array& indices, const Array& values,
                      const InputFile& file, const Workspace& host);

}  // namespace gpukit::io
