#include "lib/expr/term.hpp"

#include <algorithm>
#include <cstring>

#include "lib/core/error.hpp"
#include "lib/expr/types.hpp"

namespace gpukit::expr {
namespace {

using NodeKind = Node::Kind;

// A node that is there already serves again.
size_t append(std::vector<Node>& nodes, Node node) {
  const auto at = static_cast<size_t>(std::ranges::find(nodes, node) - nodes.begin());
  if (at == kMostNodes) refuse("the expression comes to more than {} operations. Split it with then.", kMostNodes);
  if (at == nodes.size()) nodes.push_back(std::move(node));
  return at;
}

Shape common_shape(const std::vector<Term>& terms) {
  Shape shape;
  for (const Term& term : terms) {
    for (const Term& column : terms) {
      if (term.shape.size() == 1 && term.shape[0] > 1 && column.shape == Shape{term.shape[0], 1} && !column.widened) {
        refuse(
            "a vector of {0} and a column of {0} x 1 would give {0} x {0}. Put ravel() round the column or, if you "
            "want that square, write [None, :] after the vector.",
            term.shape[0]);
      }
    }
    const auto both = broadcast_shape(shape, term.shape);
    if (!both)
      refuse("{} and {} do not broadcast: from the last axis on, extents must match or be 1.", describe(shape),
             describe(term.shape));
    shape = *both;
  }
  element_count(shape);
  return shape;
}

// Empty if it fails, which is then left to happen at run time.
std::optional<Node> folded(const Primitive& primitive, const std::vector<Term>& arguments) {
  alignas(64) std::array<std::array<std::byte, kLoopMultiple * 16>, 4> room{};
  Node result{.type = primitive.result};
  for (size_t i = 0; i < arguments.size(); ++i) {
    const Node& node = arguments[i].nodes.back();
    if (node.kind != NodeKind::kConstant) return std::nullopt;
    std::ranges::copy(node.value, room.at(i).begin());
    result.variable |= node.variable;
  }
  const std::array<const std::byte*, 3> pointers{room[0].data(), room[1].data(), room[2].data()};
  if (primitive.loop(pointers.data(), room[3].data(), 1) != 0) return std::nullopt;
  std::copy_n(room[3].begin(), size_of(result.type), result.value.begin());
  return result;
}

Term cast_to(Term term, DType type) {
  const DType from = term.nodes.back().type;
  if (from == type) return term;
  const Primitive* const cast = find_cast(from, type);
  if (cast == nullptr) return cast_to(cast_to(std::move(term), working_type(from)), type);
  const DType dtype = term.dtype;
  return apply(*cast, {std::move(term)}, dtype);
}

// Drops axes of extent 1, and joins two wherever every node walks them as one.
Pass with_fewest_axes(const Term& term) {
  Pass pass{term.nodes};
  for (Node& node : pass.nodes) node.strides.clear();
  for (size_t axis = 0; axis < term.shape.size(); ++axis) {
    const Index extent = term.shape[axis];
    if (extent == 1) continue;
    bool joins = !pass.shape.empty();
    for (size_t i = 0; joins && i < pass.nodes.size(); ++i)
      joins = !pass.nodes[i].walks() || pass.nodes[i].strides.back() == term.nodes[i].strides[axis] * extent;
    if (!joins) pass.shape.push_back(1);
    pass.shape.back() *= extent;
    for (size_t i = 0; i < pass.nodes.size(); ++i) {
      if (!pass.nodes[i].walks()) continue;
      pass.nodes[i].strides.resize(pass.shape.size());
      pass.nodes[i].strides.back() = term.nodes[i].strides[axis];
    }
  }
  if (pass.shape.empty()) {
    pass.shape = {1};
    for (Node& node : pass.nodes) node.strides.resize(node.walks() ? 1 : 0);
  }
  return pass;
}

}  // namespace

Spec Pass::result() const {
  if (!fold) return elements();
  const bool position = fold->kind == Fold::Kind::kArgmin || fold->kind == Fold::Kind::kArgmax;
  return {position ? DType::kInt64 : sorts() ? DType::kFloat64 : nodes.back().type, {fold->outputs}};
}

bool Pass::can_fail() const {
  return (accumulates() && nodes.back().type == DType::kInt64) || std::ranges::any_of(nodes, [](const Node& node) {
           return node.kind == NodeKind::kCall && node.primitive->can_fail;
         });
}

std::optional<Number> Term::number() const {
  if (nodes.back().kind != NodeKind::kConstant || !shape.empty()) return std::nullopt;
  const auto as = [&]<class T>(T value, DType type) {
    std::memcpy(static_cast<void*>(&value), cast_to(*this, type).nodes.back().value.data(), sizeof value);
    return Number(value);
  };
  if (dtype == DType::kBool) return as(bool{}, dtype);
  if (is_integer(dtype) && dtype != DType::kUint64) return as(Index{}, DType::kInt64);
  return is_complex(dtype) ? as(std::complex<double>(), DType::kComplex128) : as(double{}, DType::kFloat64);
}

Term constant(const Number& number, bool variable) {
  constexpr std::array kTypes{DType::kBool, DType::kInt64, DType::kFloat64, DType::kComplex128};
  Node node{.type = kTypes.at(number.index()), .variable = variable};
  std::visit([&](auto value) { std::memcpy(node.value.data(), &value, sizeof value); }, number);
  return {.nodes = {node}, .dtype = node.type, .weak = true};
}

// Any byte but 0 is true.
Term load(size_t buffer, const Spec& spec) {
  const DType held = spec.dtype == DType::kBool ? DType::kUint8 : spec.dtype;
  return stored({{{NodeKind::kLoad, held, buffer, 0, strides_of(spec.shape)}}, spec.shape, spec.dtype});
}

Term position_along(size_t axis, const Shape& shape, Index first) {
  Node node{NodeKind::kIndex, DType::kInt64, 0, first, Shape(shape.size(), 0)};
  node.strides[axis] = 1;
  return {{node}, shape, DType::kInt64};
}

Term converted(Term term, DType dtype) {
  if (term.dtype != dtype && (term.weak || common_type(term.dtype, dtype) != dtype))
    term = cast_to(std::move(term), dtype);
  term = cast_to(std::move(term), working_type(dtype));
  term.dtype = dtype;
  return term;
}

Term stored(Term term) {
  const DType dtype = term.dtype;
  return cast_to(std::move(term), dtype);
}

Term viewed(Term term, const View& view) {
  for (Node& node : term.nodes) {
    if (!node.walks()) continue;
    Shape strides;
    for (size_t axis = 0; axis < view.first.size(); ++axis) node.offset += view.first[axis] * node.strides[axis];
    for (const View::Axis& axis : view.axes)
      strides.push_back(axis.step == 0 ? 0 : axis.step * node.strides[axis.source]);
    node.strides = std::move(strides);
  }
  AxisOrigins origins(term.origins.empty() ? 0 : view.axes.size());
  for (size_t i = 0; i < origins.size(); ++i) {
    const auto& [extent, source, step] = view.axes[i];
    if (step != 0) origins[i] = term.origins[source];
    if (!origins[i]) continue;
    origins[i]->intact &= step == 1 && extent == term.shape[source];
    if (extent > 1) origins[i]->step *= step;
  }
  term.origins = std::move(origins);
  term.shape = view.shape();
  term.weak &= term.shape.empty();  // a plain number has no axes
  return term;
}

Term spread(Term term, const Shape& shape) {
  if (term.shape == shape) return term;
  View view{.first = Shape(term.shape.size(), 0)};
  const size_t added = shape.size() - term.shape.size();
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const bool repeats = axis < added || term.shape[axis - added] == 1;
    view.axes.push_back(repeats ? View::Axis{shape[axis]} : View::Axis{shape[axis], axis - added, 1});
  }
  term.weak = false;
  return viewed(std::move(term), view);
}

std::optional<Shape> broadcast_shape(const Shape& a, const Shape& b) {
  if (a.size() < b.size()) return broadcast_shape(b, a);
  Shape shape = a;
  for (size_t axis = 0; axis < b.size(); ++axis) {
    Index& extent = shape[a.size() - b.size() + axis];
    if (extent != 1 && b[axis] != 1 && extent != b[axis]) return std::nullopt;
    if (extent == 1) extent = b[axis];
  }
  return shape;
}

Term apply(const Primitive& primitive, std::vector<Term> arguments, DType dtype) {
  Term result{.shape = common_shape(arguments), .dtype = dtype};
  result.widened = std::ranges::any_of(arguments, &Term::widened);
  if (std::optional<Node> known = folded(primitive, arguments)) {
    result.nodes = {std::move(*known)};
    result.weak = std::ranges::all_of(arguments, &Term::weak);
    return result;
  }
  Node call{.kind = NodeKind::kCall, .type = primitive.result, .primitive = &primitive};
  for (Term& argument : arguments) {
    argument = spread(std::move(argument), result.shape);
    if (!argument.origins.empty()) result.origins.resize(result.shape.size());
    for (size_t axis = 0; axis < argument.origins.size(); ++axis) {
      std::optional<AxisOrigin>& origin = result.origins[axis];
      if (const auto& own = argument.origins[axis]) origin = origin ? common_origin(*origin, *own) : *own;
    }
    if (result.nodes.empty()) {
      result.nodes = std::move(argument.nodes);
      call.arguments.push_back(result.nodes.size() - 1);
      continue;
    }
    std::vector<size_t> moved_to;
    for (Node& node : argument.nodes) {
      for (size_t& earlier : node.arguments) earlier = moved_to[earlier];
      moved_to.push_back(append(result.nodes, std::move(node)));
    }
    call.arguments.push_back(moved_to.back());
  }
  append(result.nodes, std::move(call));
  return result;
}

// The side that holds the last axis goes last, so that neighbouring elements are read together.
Pass make_pass(const PassSource& source, std::optional<Fold> fold) {
  constexpr Index kShortestRow = 32;
  View view = View::whole(source.shape);
  if (fold) {
    fold->outputs = fold->length = 1;
    bool ends_reduced = false;
    for (size_t axis = 0; axis < source.shape.size(); ++axis) {
      (source.reduced[axis] ? fold->length : fold->outputs) *= source.shape[axis];
      if (source.shape[axis] != 1) ends_reduced = source.reduced[axis];
    }
    fold->along_rows = fold->kind == Fold::Kind::kQuantile || (ends_reduced && fold->length >= kShortestRow);
    std::ranges::stable_partition(
        view.axes, [&](const View::Axis& axis) { return source.reduced[axis.source] != fold->along_rows; });
  }
  Pass pass = with_fewest_axes(viewed({source.nodes, source.shape}, view));
  pass.fold = fold;
  return pass;
}

Term Passes::add(const Term& term, const std::optional<Fold>& fold, const std::vector<bool>& reduced,
                 const Shape& shape) {
  PassSource source{term.nodes, term.shape, reduced};
  Pass pass = make_pass(source, fold);
  const auto at = static_cast<size_t>(std::ranges::find(passes_, pass) - passes_.begin());
  if (at == kMostPasses) refuse("the expression needs more than {} passes. Split it with then.", kMostPasses);
  if (at == passes_.size()) {
    passes_.push_back(std::move(pass));
    sources_.push_back(std::move(source));
  }
  return load(inputs_ + at, {passes_[at].result().dtype, shape});
}

Program Passes::finish(const Term& result) {
  passes_.push_back(make_pass(sources_.emplace_back(PassSource{stored(result).nodes, result.shape}), std::nullopt));
  return {std::move(passes_), {result.dtype, result.shape}, std::move(sources_), result.origins};
}

Term reshaped(Term term, const Shape& shape, Passes& passes) {
  Pass flat = with_fewest_axes(term);
  if (flat.shape.size() > 1) return passes.add(stored(std::move(term)), std::nullopt, {}, shape);
  View view{.first = {0}};
  const Shape strides = strides_of(shape);
  for (size_t axis = 0; axis < shape.size(); ++axis) view.axes.push_back({shape[axis], 0, strides[axis]});
  term.nodes = std::move(flat.nodes);
  term.origins.clear();
  term.widened = true;
  return viewed(std::move(term), view);
}

}  // namespace gpukit::expr
