// CUB's radix sort, which reads and writes everything once for each 8 bits. It is slow to compile, so all types and
// shapes are brought to these four forms.
#include <cub/device/device_radix_sort.cuh>

#include "kernels/sort/keys.hpp"

namespace gpukit {

template <class Word>
int launch_radix_sort(RadixSort& sort, Alternating<Word>& words, StreamHandle stream) {
  cub::DoubleBuffer<Word> buffers(words.current, words.spare);
  const cudaError_t status = cub::DeviceRadixSort::SortKeys(sort.scratch, sort.scratch_bytes, buffers, sort.count,
                                                            sort.begin, sort.end, stream);
  words = {buffers.Current(), buffers.Alternate()};
  return status;
}
template int launch_radix_sort(RadixSort&, Alternating<std::uint32_t>&, StreamHandle);
template int launch_radix_sort(RadixSort&, Alternating<Key>&, StreamHandle);

int launch_radix_sort(RadixSort& sort, Alternating<Key>& keys, Alternating<Key>& words, StreamHandle stream) {
  cub::DoubleBuffer<Key> key_buffers(keys.current, keys.spare);
  cub::DoubleBuffer<Key> buffers(words.current, words.spare);
  const cudaError_t status = cub::DeviceRadixSort::SortPairs(sort.scratch, sort.scratch_bytes, key_buffers, buffers,
                                                             sort.count, sort.begin, sort.end, stream);
  keys = {key_buffers.Current(), key_buffers.Alternate()};
  words = {buffers.Current(), buffers.Alternate()};
  return status;
}

int launch_radix_sort(RadixSort& sort, const float* in, float* out, StreamHandle stream) {
  return cub::DeviceRadixSort::SortKeys(sort.scratch, sort.scratch_bytes, in, out, sort.count, sort.begin, sort.end,
                                        stream);
}

}  // namespace gpukit
