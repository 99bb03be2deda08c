// A part of an expression while it is being typed: the nodes that give one element, and the shape of them all.
// What does not fit is refused with a message that the caller puts a caret to.
#pragma once

#include "lib/expr/program.hpp"
#include "lib/expr/syntax.hpp"

namespace gpukit::expr {

constexpr size_t kMostNodes = 2048;  // in a pass
constexpr size_t kMostPasses = 64;

struct Term {
  std::vector<Node> nodes;
  Shape shape;
  DType dtype = DType::kBool;      // NumPy's; the last node may be of its working type
  bool weak = false;               // a plain number, which takes the precision of the array that it meets
  bool widened = false;            // the user has given it a new axis
  const Record* record = nullptr;  // then the last axis holds the fields...
  std::string path;                // ...of which those that start so are meant
  AxisOrigins origins;

  // The value, if it is a constant.
  [[nodiscard]] std::optional<Number> number() const;
};

Term constant(const Number& number, bool variable = false);
Term load(size_t buffer, const Spec& spec);

// `first` plus the position along an axis.
Term position_along(size_t axis, const Shape& shape, Index first = 0);

// The same values in another type.
Term converted(Term term, DType dtype);

// With its last node of the term's own type.
Term stored(Term term);

Term viewed(Term term, const View& view);
Term spread(Term term, const Shape& shape);  // to one that it broadcasts to

// NumPy's rule; empty if they do not fit.
std::optional<Shape> broadcast_shape(const Shape& a, const Shape& b);

// The arguments must be of the primitive's types. The result is of `dtype`, and weak if they all are.
Term apply(const Primitive& primitive, std::vector<Term> arguments, DType dtype);

// Of a fold, only the kind and the settings of a quantile are taken; its sizes and its order follow from the source.
Pass make_pass(const PassSource& source, std::optional<Fold> fold);

// The passes so far.
class Passes {
 public:
  explicit Passes(size_t inputs) : inputs_(inputs) {}

  // Returns a term that reads the pass's result, in this shape. A fold runs over the `reduced` axes.
  Term add(const Term& term, const std::optional<Fold>& fold, const std::vector<bool>& reduced, const Shape& shape);

  Program finish(const Term& result);

 private:
  size_t inputs_;
  std::vector<Pass> passes_;
  std::vector<PassSource> sources_;
};

// The same elements in another shape, through a pass of their own where strides cannot say it.
Term reshaped(Term term, const Shape& shape, Passes& passes);

}  // namespace gpukit::expr
