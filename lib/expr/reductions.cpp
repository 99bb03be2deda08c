#include "lib/expr/reductions.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "lib/core/error.hpp"
#include "lib/expr/elementwise.hpp"
#include "lib/expr/types.hpp"

namespace gpukit::expr {
namespace {

using FoldKind = Fold::Kind;

Term in_double(const Term& x) { return converted(x, floating_type(is_complex(x.dtype), true)); }

Term squared_size(const Term& x) {
  if (!is_complex(x.dtype)) return call("square", {x});
  return call("add", {call("square", {call("real", {x})}), call("square", {call("imag", {x})})});
}

// Its results keep the reduced axes, with extent 1.
class Reducer {
 public:
  Reducer(const Reduction& reduction, const Term& x, Passes& passes)
      : reduction_(reduction), x_(x), passes_(passes), reduced_(x.shape.size(), !reduction.axes), kept_shape_(x.shape) {
    const Index rank = std::ssize(x.shape);
    for (const Index axis : reduction.axes.value_or(std::vector<Index>())) {
      if (axis < -rank || axis >= rank)
        refuse("this is {}, so it has no axis {}. Axes count from 0.", describe(x.shape), axis);
      if (reduced_[modulo(axis, rank)]) refuse("axis {} is named twice.", axis);
      reduced_[modulo(axis, rank)] = true;
    }
    for (Index axis = 0; axis < rank; ++axis) length_ *= reduced_[axis] ? std::exchange(kept_shape_[axis], 1) : 1;
    skips_nan_ = reduction.name.starts_with("nan") && is_floating(x.dtype);
    x_.weak = false;
  }

  Term run() {
    const std::string_view name = std::string_view(reduction_.name).substr(reduction_.name.starts_with("nan") ? 3 : 0);
    Term result = compute(name);
    result.origins = x_.origins;
    for (size_t axis = 0; axis < result.origins.size(); ++axis) {
      std::optional<AxisOrigin>& origin = result.origins[axis];
      if (!reduced_[axis] || !origin) continue;
      origin->intact = false;
      origin->step = 0;
    }
    result.widened = true;
    if (reduction_.keeps_axes) return result;
    View view = View::whole(kept_shape_);
    std::erase_if(view.axes, [&](const View::Axis& axis) { return reduced_[axis.source]; });
    result.widened = false;
    return viewed(std::move(result), view);
  }

 private:
  Term compute(std::string_view name) {
    const DType averaged = is_floating(x_.dtype) ? x_.dtype : DType::kFloat64;
    const DType real = is_complex(averaged) ? floating_type(false, is_double(averaged)) : averaged;
    if (name == "any" || name == "all")
      return fold(name == "any" ? FoldKind::kMax : FoldKind::kMin, converted(x_, DType::kBool));
    if (name == "count_nonzero") return count(converted(x_, DType::kBool));
    if (name == "sum" || name == "prod") {
      const Term x = without_nan(x_, name == "prod" ? 1 : 0);
      if (!is_floating(x.dtype))
        return fold(name == "sum" ? FoldKind::kSum : FoldKind::kProduct, converted(x, DType::kInt64));
      return converted(name == "sum" ? sum(x) : fold(FoldKind::kProduct, in_double(x)), x.dtype);
    }
    if (name == "mean") return converted(mean(), averaged);
    if (name == "var") return converted(variance(), real);
    if (name == "std") return converted(call("sqrt", {variance()}), real);
    if (name == "norm") return converted(norm(), real);

    if (is_complex(x_.dtype)) refuse("complex values have no order. Take abs(), real() or imag() of them.");
    if (length_ == 0) refuse("this is {}, so there is no {} to find.", describe(x_.shape), name);
    if (name == "argmin" || name == "argmax")
      return fold(name == "argmin" ? FoldKind::kArgmin : FoldKind::kArgmax, converted(x_, x_.dtype));
    if (name == "min" || name == "amin") return extreme(FoldKind::kMin);
    if (name == "max" || name == "amax") return extreme(FoldKind::kMax);
    if (name == "ptp") return call("subtract", {extreme(FoldKind::kMax), extreme(FoldKind::kMin)});
    return converted(
        fold(FoldKind::kQuantile, stored(x_.dtype == DType::kFloat16 ? converted(x_, DType::kFloat32) : x_)), averaged);
  }

  Term fold(FoldKind kind, const Term& term) {
    Fold fold{kind};
    if (kind == FoldKind::kQuantile) fold = {.kind = kind, .share = reduction_.share, .skips_nan = skips_nan_};
    Term result = passes_.add(term, fold, reduced_, kept_shape_);
    result.widened = true;
    return result;
  }

  // Double precision is enough by itself for the terms of a narrower array.
  Term sum(const Term& terms) {
    const bool narrow = is_floating(x_.dtype) && !is_double(x_.dtype);
    return fold(narrow ? FoldKind::kSum : FoldKind::kCompensatedSum, in_double(terms));
  }

  Term count(const Term& condition) { return fold(FoldKind::kSum, converted(condition, DType::kInt64)); }
  Term present() { return skips_nan_ ? count(call("logical_not", {call("isnan", {x_})})) : constant(length_, true); }

  [[nodiscard]] Term without_nan(const Term& term, double stand_in) const {
    return skips_nan_ ? call("where", {call("isnan", {x_}), constant(stand_in), term}) : term;
  }

  Term mean() { return call("divide", {sum(without_nan(x_, 0)), present()}); }

  Term variance() {
    const Term squares = sum(without_nan(squared_size(call("subtract", {in_double(x_), mean()})), 0));
    const Term freedom = call("subtract", {present(), constant(reduction_.ddof)});
    const Term none = call("equal", {present(), constant(Index{0})});
    return call("divide", {squares, call("where", {none, constant(0.0), call("maximum", {freedom, constant(0.0)})})});
  }

  Term norm() { return call("sqrt", {sum(squared_size(in_double(x_)))}); }

  Term extreme(FoldKind kind) {
    Term result = fold(kind, converted(without_nan(x_, kind == FoldKind::kMin ? HUGE_VAL : -HUGE_VAL), x_.dtype));
    result.dtype = x_.dtype;
    if (!skips_nan_) return result;
    return call("where", {fold(FoldKind::kMin, call("isnan", {x_})), constant(double{NAN}), result});
  }

  const Reduction& reduction_;
  Term x_;
  Passes& passes_;
  std::vector<bool> reduced_;
  Shape kept_shape_;
  Index length_ = 1;
  bool skips_nan_ = false;
};

}  // namespace

const std::vector<std::string>& reduction_names() {
  static const std::vector<std::string> kNames{
      "sum",      "prod",       "mean",          "var",         "std",          "norm",    "min",    "max",
      "amin",     "amax",       "ptp",           "argmin",      "argmax",       "any",     "all",    "median",
      "quantile", "percentile", "count_nonzero", "nansum",      "nanprod",      "nanmean", "nanvar", "nanstd",
      "nanmin",   "nanmax",     "nanmedian",     "nanquantile", "nanpercentile"};
  return kNames;
}

Term reduce(const Reduction& reduction, const Term& term, Passes& passes) {
  return Reducer(reduction, term, passes).run();
}

}  // namespace gpukit::expr
