// Linear elasticity on a block of unit bricks, with E = 1 and a Poisson's ratio of 0.3, clamped at x = 0. Nodes are
// counted with z fastest, and each has three unknowns. A brick's shape functions are products of one hat function for
// each axis, so every entry is a product of three integrals along lines.
#pragma once

#include "kernels/common/portable.hpp"

namespace gpukit {

struct BrickGrid {
  Index bricks[3] = {};

  [[nodiscard]] GPUKIT_PORTABLE Index first_node(int axis) const { return axis == 0 ? 1 : 0; }
  [[nodiscard]] GPUKIT_PORTABLE Index nodes_along(int axis) const { return bricks[axis] + 1 - first_node(axis); }
  [[nodiscard]] GPUKIT_PORTABLE Index nodes() const { return nodes_along(0) * nodes_along(1) * nodes_along(2); }

  // Pairs of nodes that share a brick, along one axis, counting each node with itself too.
  [[nodiscard]] GPUKIT_PORTABLE Index pairs_along(int axis) const { return 3 * nodes_along(axis) - 2; }
  [[nodiscard]] GPUKIT_PORTABLE Index pairs() const { return pairs_along(0) * pairs_along(1) * pairs_along(2); }

  // Counted from the first node that is kept.
  [[nodiscard]] GPUKIT_PORTABLE Index position(Index node, int axis) const {
    return (axis == 0   ? node / nodes_along(1) / nodes_along(2)
            : axis == 1 ? node / nodes_along(2)
                        : node) %
           nodes_along(axis);
  }
};

struct NodeCoordinates {
  BrickGrid grid;
  double* out;

  GPUKIT_PORTABLE void operator()(Index index) const {
    const auto axis = static_cast<int>(index % 3);
    out[index] = static_cast<double>(grid.position(index / 3, axis) + grid.first_node(axis));
  }
};

// One row of the stiffness matrix, or of the consistent mass matrix for a density of 1.
struct ElasticityRow {
  BrickGrid grid;
  bool mass;
  Index* offsets;
  std::int32_t* columns;
  double* values;

  // The integral of two hats along an axis: the one at `at`, and the one `step` further. Either may be differentiated.
  [[nodiscard]] GPUKIT_PORTABLE double along(int axis, Index at, Index step, bool first_slope,
                                             bool second_slope) const {
    const double before = at + grid.first_node(axis) > 0 ? 1 : 0;  // whether there is a brick
    const double after = at + 1 < grid.nodes_along(axis) ? 1 : 0;
    if (first_slope && second_slope) return step == 0 ? before + after : -1;
    if (!first_slope && !second_slope) return step == 0 ? (before + after) / 3 : 1.0 / 6;
    return step == 0 ? (before - after) / 2 : static_cast<double>(second_slope ? step : -step) / 2;
  }

  // Over the volume, with the first function differentiated along one axis and the second along another; -1 for none.
  [[nodiscard]] GPUKIT_PORTABLE double integral(const Index* at, const Index* step, int first, int second) const {
    double product = 1;
    for (int axis = 0; axis < 3; ++axis) product *= along(axis, at[axis], step[axis], axis == first, axis == second);
    return product;
  }

  [[nodiscard]] GPUKIT_PORTABLE double stiffness(const Index* at, const Index* step, int own, int other) const {
    constexpr double kPoissonsRatio = 0.3;
    constexpr double kShear = 1 / (2 * (1 + kPoissonsRatio));
    constexpr double kLame = 2 * kShear * kPoissonsRatio / (1 - 2 * kPoissonsRatio);
    double value = kLame * integral(at, step, own, other) + kShear * integral(at, step, other, own);
    for (int axis = 0; axis < 3 && own == other; ++axis) value += kShear * integral(at, step, axis, axis);
    return value;
  }

  GPUKIT_PORTABLE void operator()(Index row) const {
    const Index node = row / 3;
    const auto own = static_cast<int>(row % 3);
    Index at[3];
    Index low[3];
    Index high[3];
    Index pairs_before = 0;
    Index own_pairs = 1;
    for (int axis = 0; axis < 3; ++axis) {
      at[axis] = grid.position(node, axis);
      low[axis] = at[axis] > 0 ? -1 : 0;
      high[axis] = at[axis] + 1 < grid.nodes_along(axis) ? 1 : 0;
      pairs_before = pairs_before * grid.pairs_along(axis) + own_pairs * (3 * at[axis] + low[axis]);
      own_pairs *= high[axis] - low[axis] + 1;
    }
    Index k = (3 * pairs_before + own * own_pairs) * (mass ? 1 : 3);
    if (row == 0) offsets[0] = 0;
    Index step[3];
    for (step[0] = low[0]; step[0] <= high[0]; ++step[0]) {
      for (step[1] = low[1]; step[1] <= high[1]; ++step[1]) {
        for (step[2] = low[2]; step[2] <= high[2]; ++step[2]) {
          const Index neighbour = node + (step[0] * grid.nodes_along(1) + step[1]) * grid.nodes_along(2) + step[2];
          for (int other = mass ? own : 0; other < (mass ? own + 1 : 3); ++other, ++k) {
            columns[k] = static_cast<std::int32_t>(3 * neighbour + other);
            values[k] = mass ? integral(at, step, -1, -1) : stiffness(at, step, own, other);
          }
        }
      }
    }
    offsets[row + 1] = k;
  }
};

}  // namespace gpukit
