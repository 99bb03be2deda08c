// The index arithmetic of the kernels, at sizes that no test could allocate.
#include <gtest/gtest.h>

#include <set>

#include "kernels/common/grid.hpp"
#include "kernels/common/stencil.hpp"
#include "kernels/gen/generators.hpp"
#include "lib/arrays/permute.hpp"
#include "lib/fourier/smooth_length.hpp"

namespace gpukit {
namespace {

TEST(TileGrid, CoversEveryTileOnce) {
  for (const Index rows : {1, 31, 32, 33, 97}) {
    for (const Index columns : {1, 63, 64, 65, 251}) {
      const TileGrid grid(rows, columns, 32, 64, 3);
      std::set<std::tuple<Index, Index, Index>> covered;
      for (unsigned block = 0; block < grid.blocks(); ++block) {
        const BlockTile tile = grid.tile(block);
        for (Index r = tile.row; r < std::min(rows, tile.row + 32); ++r) {
          for (Index c = tile.column; c < std::min(columns, tile.column + 64); ++c)
            ASSERT_TRUE(covered.emplace(tile.layer, r, c).second);
        }
      }
      EXPECT_EQ(std::ssize(covered), 3 * rows * columns);
    }
  }
}

TEST(TileGrid, ReachesPastTheLimitsOfAGridsHeightAndOfAnInt) {
  const TileGrid tall(Index{1} << 33, 3, 16, 128);
  EXPECT_EQ(tall.tile(tall.blocks() - 1).row, (Index{1} << 33) - 16);
  const TileGrid wide(1, (Index{1} << 33) + 1, 16, 128);
  EXPECT_EQ(wide.tile(wide.blocks() - 1).column, Index{1} << 33);
}

TEST(TileGrid, TooManyBlocksMakeAnInvalidLaunch) { EXPECT_EQ(TileGrid(Index{1} << 40, 1, 16, 16).blocks(), 0U); }

TEST(StrideBlocks, StayWithinCudasLimits) {
  EXPECT_EQ(stride_blocks(0), 1U);
  EXPECT_LE(stride_blocks(Index{1} << 50), unsigned{INT32_MAX});
}

std::string extended(Border border, Index size) {
  std::string text;
  for (Index i = -7; i < size + 7; ++i) {
    const Index source = border_index(i, size, border);
    text += source == kOutside ? '.' : static_cast<char>('a' + source);
  }
  return text;
}

TEST(Border, FoldsAsOftenAsItTakes) {
  EXPECT_EQ(extended(Border::kReflect, 3), "aabccbaabccbaabcc");
  EXPECT_EQ(extended(Border::kMirror, 3), "bcbabcbabcbabcbab");
  EXPECT_EQ(extended(Border::kWrap, 3), "cabcabcabcabcabca");
  EXPECT_EQ(extended(Border::kNearest, 3), "aaaaaaaabcccccccc");
  EXPECT_EQ(extended(Border::kConstant, 3), ".......abc.......");
  EXPECT_EQ(extended(Border::kMirror, 1), std::string(15, 'a'));
}

TEST(Permutation, FindsSourcesPastTwoToTheThirtyOne) {
  const Permutation p = plan_permutation({DType::kUint8, {70001, 65537}}, {1, 0});
  EXPECT_EQ(p.source(Index{65536} * 70001 + 69999), Index{69999} * 65537 + 65536);
  const Planes planes(plan_permutation({DType::kFloat32, {5, 40000, 30000}}, {0, 2, 1}));
  EXPECT_EQ(planes.offsets(4).from, Index{4} * 40000 * 30000);
  EXPECT_EQ(planes.offsets(4).to, Index{4} * 40000 * 30000);
}

TEST(Permutation, TakesAPixelAsOneElement) {
  const Permutation p = plan_permutation({DType::kUint8, {10, 20, 3}}, {1, 0, 2});
  EXPECT_EQ(p.element_bytes, 3);
  EXPECT_TRUE(p.moves_last_axis());
}

TEST(Poisson, CountsEntriesPastTwoToTheThirtyOne) {
  const PoissonRow grid{3, {1000, 1000, 1000}, {1000000, 1000, 1}};
  EXPECT_EQ(grid.entries_before(1000000000), Index{7000000000} - 6000000);
}

// The known answer for a zero counter and key, as Random123 publishes it.
TEST(Philox, MatchesItsPublishedVector) {
  const RandomBits bits = philox(0, 0);
  EXPECT_EQ(std::vector(bits.words, bits.words + 4),
            (std::vector<std::uint32_t>{0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8}));
}

TEST(SmoothLength, IsTheLeastEvenOne) {
  EXPECT_EQ(smooth_length(1), 2);
  EXPECT_EQ(smooth_length(13), 16);
  EXPECT_EQ(smooth_length(8254), 8640);
}

}  // namespace
}  // namespace gpukit
