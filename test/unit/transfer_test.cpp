#include "lib/engine/transfer.hpp"

#include <gtest/gtest.h>

namespace gpukit {
namespace {

TEST(PartReader, WrapsRoundEvenIfTheBoxIsAsWideAsTheArray) {
  const std::array<char, 7> letters{"abcdef"};
  const Array array = borrowed({DType::kUint8, {2, 3}}, nullptr, reinterpret_cast<const std::byte*>(letters.data()));
  ThreadPool threads;
  const std::atomic<bool> cancelled = false;
  Pool memory(obtain_host_memory);
  const Workspace host{{threads, 1, cancelled}, nullptr, &memory};
  const Chunks rows{{{2, 3}, {1, 3}}, [&](const Shape& position, const Workspace& /*host*/) {
                      return borrowed({DType::kUint8, {1, 3}}, nullptr, array.data() + 3 * position[0]);
                    }};
  for (const PartReader& reader : {PartReader{array.spec, reader_of(array)},
                                   PartReader{array.spec, {}, std::make_shared<ChunkReader>(rows, 1, 1000)}}) {
    RunCounters counters;
    EXPECT_EQ(std::string(reader.read({{1, -1}, {2, 3}}, host, counters).data<char>(), 6), "fdecab");
  }
}

}  // namespace
}  // namespace gpukit
