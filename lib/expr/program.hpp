// An expression with its types and shapes settled: a few passes, each one loop over elements.
#pragma once

#include <array>

#include "lib/core/spec.hpp"
#include "lib/expr/origins.hpp"

namespace gpukit::expr {

// A function of kernels/expr/functions.hpp, for one type of argument.
struct Primitive {
  // Returns the faults.
  using Loop = unsigned(const std::byte* const* arguments, std::byte* results, Index count);

  std::string_view name;
  int arity = 0;
  DType argument = DType::kBool;  // the last
  DType result = DType::kBool;
  bool can_fail = false;
  double flops = 1;  // a guess
  Loop* loop = nullptr;
};

// A loop that cannot fail rounds its count up to a multiple of this, so that all elements take the same instructions.
constexpr Index kLoopMultiple = 16;

// Null if it does not take that type. "cast" has its own.
const Primitive* find_primitive(std::string_view name, DType argument);
const Primitive* find_cast(DType from, DType to);

struct Node {
  enum class Kind : std::uint8_t { kLoad, kIndex, kConstant, kCall, kGather };

  Kind kind = Kind::kConstant;
  DType type = DType::kBool;

  // An index is offset + strides . position, and a load reads its buffer there. A gather reads its buffer at the
  // place that its one argument gives.
  size_t buffer = 0;  // the inputs come first, and then the passes' results
  Index offset = 0;
  Shape strides;

  alignas(16) std::array<std::byte, 16> value{};  // of a constant
  bool variable = false;  // it comes from a shape or a binding, so that a kernel takes it as an argument

  const Primitive* primitive = nullptr;
  std::vector<size_t> arguments;  // earlier nodes

  [[nodiscard]] bool walks() const { return kind <= Kind::kIndex; }
  [[nodiscard]] bool reads() const { return kind == Kind::kLoad || kind == Kind::kGather; }
  bool operator==(const Node&) const = default;
};

struct Fold {
  enum class Kind : std::uint8_t { kSum, kCompensatedSum, kProduct, kMin, kMax, kArgmin, kArgmax, kQuantile };

  Kind kind = Kind::kSum;
  Index outputs = 1;
  Index length = 0;        // of each one's run of values
  bool along_rows = true;  // the elements are outputs x length; otherwise length x outputs
  double share = 0.5;      // of a quantile, which is always along rows...
  bool skips_nan = false;  // ...and the only one that can do this

  bool operator==(const Fold&) const = default;
};

struct Pass {
  std::vector<Node> nodes;  // the last gives the element
  Shape shape;              // with one axis at least, and as few as will do
  std::optional<Fold> fold;
  bool as_bits = false;  // a GPU stores its booleans eight to a byte

  [[nodiscard]] bool sorts() const { return fold && fold->kind == Fold::Kind::kQuantile; }
  [[nodiscard]] bool accumulates() const { return fold && !sorts(); }
  [[nodiscard]] Spec elements() const { return {nodes.back().type, {element_count(shape)}}; }
  [[nodiscard]] Spec result() const;
  [[nodiscard]] bool can_fail() const;
  bool operator==(const Pass&) const = default;
};

// A pass before its axes were merged and put in order. A box of it can be made into a pass again.
struct PassSource {
  std::vector<Node> nodes;
  Shape shape;
  std::vector<bool> reduced;  // for each axis, if it folds
};

struct Program {
  std::vector<Pass> passes;  // the last gives the result
  Spec result;
  std::vector<PassSource> sources;  // one for each pass
  AxisOrigins origins;              // of the result's axes
  bool elementwise = true;          // an element depends only on the inputs' elements that broadcast to it
};

}  // namespace gpukit::expr
