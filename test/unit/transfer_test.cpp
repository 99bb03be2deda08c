#include "lib/engine/transfer.hpp"

#include <gtest/gtest.h>

namespace gpukit {
namespace {

TEST(BoxReader, WrapsRoundEvenIfTheBoxIsAsWideAsTheArray) {
  const std::array<char, 7> letters{"abcdef"};
  const Array array = borrowed({DType::kUint8, {2, 3}}, nullptr, reinterpret_cast<const std::byte*>(letters.data()));
  std::string got(6, ' ');
  box_reader(reader_of(array), array.spec, {{1, -1}, {2, 3}})(0, std::as_writable_bytes(std::span(got)));
  EXPECT_EQ(got, "fdecab");
}

}  // namespace
}  // namespace gpukit
