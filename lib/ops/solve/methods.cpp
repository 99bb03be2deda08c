// Which factorisation a system needs, and whether its answer can be trusted. Written once, for both back ends.
//
// A row-major A, conjugated, is the column-major adjoint of A. So that is what is factorised, unless A is tall.
#include "kernels/solve/passes.hpp"
#include "lib/algebra/condition.hpp"
#include "lib/core/for_each.hpp"
#include "lib/ops/solve/solve.hpp"

namespace gpukit {
namespace {

constexpr double kEpsilon = 0x1p-52;
constexpr double kStable = 256 * kEpsilon;  // a larger backward error means that elimination let the entries grow

using Scales = std::vector<double>;

// Powers of two, which change no digit, that bring each size to about 1.
Scales scales_for(const std::vector<Norms>& lines, int root = 1) {
  Scales scales;
  for (const Norms& line : lines)
    scales.push_back(line.largest > 0 ? std::ldexp(1, -std::clamp(std::ilogb(line.largest), -1022, 1022) / root) : 1);
  return scales;
}

double norm_of(const std::vector<Norms>& columns, const Scales& scales = {}) {
  double most = 0;
  for (size_t j = 0; j < columns.size(); ++j) most = std::max(most, columns[j].sum * (scales.empty() ? 1 : scales[j]));
  return most;
}

template <class T>
class Methods {
 public:
  Methods(const DenseSystem& system, Factoriser& factoriser, const Run& run)
      : system_(system),
        factoriser_(factoriser),
        run_(run),
        place_(run.workspace),
        a_{run.input(0).data<T>(), system.equations, system.unknowns, system.unknowns, 1},
        b_{run.input(1).data<T>(), system.equations, system.sides, system.sides, 1},
        factors_(allocate(std::max(a_.rows, a_.columns), std::min(a_.rows, a_.columns))),
        x_(allocate(factors_.rows, system.sides)),
        probe_(allocate(factors_.columns, 1)),
        a_columns_(measure(a_)),
        b_columns_(measure(b_)) {}

  void solve() {
    for (size_t i = 0; i < 2; ++i) {
      if (!std::ranges::all_of(i == 0 ? a_columns_ : b_columns_, is_finite<double>, &Norms::sum))
        refuse("{} holds NaN or infinity, or values whose sum overflows.", run_.names[i]);
    }
    const bool square = a_.rows == a_.columns;
    if (!square || !(by_cholesky() || by_lu())) by_qr();

    run_.result = {{"method", method_}, {"residual", residual_}, {"condition", condition_}};
    run_.result.emplace_back(square ? Facts::value_type("backward_error", backward_error_)
                                    : Facts::value_type("rank", rank_));
    // A is then within a rounding of its own entries from a singular matrix.
    const double hopeless = std::min(2 / kEpsilon, 2 * static_cast<double>(a_.rows) / system_.given_epsilon);
    if (square && scaled_condition_ > hopeless)
      singular(fmt::format("to working precision: its condition is about {:.1g}", condition_));
    if (!std::isfinite(residual_))
      fail(ErrorKind::kAnswer, "the solution overflows float64. Scale {} down.", run_.names[1]);
    if (rank_ < factors_.columns) {
      place_.log->note(fmt::format("{} has rank {} of {}, so this is the shortest of many solutions.", run_.names[0],
                                   rank_, factors_.columns));
    } else if (doubtful(scaled_condition_)) {
      place_.log->note(fmt::format(
          "{} is ill-conditioned, at about {:.1g}. Its rounding may leave only {:.0f} digit(s) of the solution right.",
          run_.names[0], condition_,
          std::max(0.0, std::floor(-std::log10(scaled_condition_ * system_.given_epsilon)))));
    }
  }

 private:
  [[nodiscard]] bool doubtful(double condition) const {
    return condition * system_.given_epsilon > (system_.given_epsilon > kEpsilon ? 0.1 : 1e-6);
  }

  [[noreturn]] void singular(std::string_view how) const {
    fail(ErrorKind::kAnswer, "{} is singular {}. Look for equations that repeat others, or unknowns that none fixes.",
         run_.names[0], how);
  }

  // All memory is kept to the end, since a card may still be working on it.
  template <class Value>
  Value* keep(std::shared_ptr<Value> owner) {
    return static_cast<Value*>(kept_.emplace_back(std::move(owner)).get());
  }
  Slab allocate(Index rows, Index columns) { return {keep(place_.scratch<T>(rows * columns)), rows, columns, rows}; }
  const double* placed(const Scales& scales) { return scales.empty() ? nullptr : keep(place_.constants(scales)); }
  static Strided<T> view(const Slab& slab, Index rows) {
    return {static_cast<const T*>(slab.data), rows, slab.columns, 1, slab.pitch};
  }

  void arrange(Arrange<T> pass, const Slab& to) const {
    pass.to = static_cast<T*>(to.data);
    pass.rows = to.rows;
    for_each(place_, to.rows * to.columns, pass);
  }

  std::vector<Norms> measure(const Strided<T>& matrix, const Scales& weights = {}) {
    const Index count = divide_up(matrix.rows, MeasureColumns<T>::kStretch) * matrix.columns;
    const auto stretches = place_.scratch<Norms>(count);
    for_each(place_, count, MeasureColumns<T>{matrix, placed(weights), stretches.get()},
             grain_for(MeasureColumns<T>::kStretch));
    std::vector<Norms> columns(matrix.columns);
    for (Index i = 0; const Norms& part : place_.fetch(stretches.get(), count)) {
      Norms& whole = columns[i++ % matrix.columns];
      whole = {std::max(whole.largest, part.largest), whole.sum + part.sum, std::hypot(whole.length, part.length)};
    }
    return columns;
  }

  bool is_hermitian() const {
    constexpr Index kShares = 16;
    const auto differs = place_.scratch<int>(kShares * a_.rows);
    for_each(place_, kShares * a_.rows, FindAsymmetry<T>{a_, kShares, differs.get()}, grain_for(a_.rows / kShares));
    return std::ranges::max(place_.fetch(differs.get(), kShares * a_.rows)) == 0;
  }

  using Inverse = std::function<void(const Slab&, bool adjoint)>;

  // The 1-norm of diag(after) inverse diag(before).
  double inverse_norm(const Inverse& inverse, const Scales& before = {}, const Scales& after = {}) const {
    return estimate_norm<T>(probe_.rows, [&](std::vector<T>& x, bool adjoint) {
      const auto scale = [&](const Scales& scales) {
        for (size_t i = 0; i < scales.size(); ++i) x[i] = x[i] * scales[i];
      };
      scale(adjoint ? after : before);
      place_.put(probe_.data, x.data(), probe_.rows * Index{sizeof(T)});
      inverse(probe_, adjoint);
      x = place_.fetch(static_cast<const T*>(probe_.data), probe_.rows);
      scale(adjoint ? before : after);
    });
  }

  // Moves x_ to the output, and measures how well it solves the system.
  void deliver(const Scales& scales = {}) {
    T* const x = run_.output.data<T>();
    arrange({.from = view(x_, a_.columns).transposed(), .column_scales = placed(scales)}, {x, b_.columns, a_.columns});
    const Slab rest = allocate(b_.columns, a_.rows);
    factoriser_.multiply({run_.output.dtype(), a_.rows, b_.columns, a_.columns, 1, {a_.data}, {x}, rest.data});
    arrange({.from = b_.transposed(), .minus = static_cast<T*>(rest.data)}, rest);
    const std::vector<Norms> residuals = measure(view(rest, rest.rows).transposed());
    const std::vector<Norms> solutions = measure({x, a_.columns, b_.columns, b_.columns, 1});
    double size = 0;
    for (const Norms& column : a_columns_) size = std::hypot(size, column.length);
    residual_ = backward_error_ = 0;
    for (Index j = 0; j < b_.columns; ++j) {
      if (residuals[j].sum == 0) continue;
      const double length = std::isfinite(residuals[j].sum) ? residuals[j].length : HUGE_VAL;
      residual_ = std::max(residual_, length / b_columns_[j].length);
      backward_error_ = std::max(
          backward_error_, std::isinf(length) ? length : length / (size * solutions[j].length + b_columns_[j].length));
    }
  }

  void load_scaled(const Scales& rows, const Scales& columns) {
    arrange({.from = a_.transposed(), .row_scales = placed(columns), .column_scales = placed(rows), .conjugated = true},
            factors_);
  }

  // With the inverse of diag(rows) A diag(columns). False if the answer is poor.
  bool substitute(const Inverse& inverse, const Scales& rows, const Scales& columns) {
    arrange({.from = b_, .row_scales = placed(rows)}, x_);
    inverse(x_, false);
    deliver(columns);
    if (backward_error_ > kStable) return false;
    scaled_condition_ = condition_ = norm_of(a_columns_) * inverse_norm(inverse, rows, columns);
    if (doubtful(condition_))  // which may be only a matter of units
      scaled_condition_ = std::min(condition_, norm_of(measure(a_, rows), columns) * inverse_norm(inverse));
    return true;
  }

  bool by_cholesky() {
    if (!is_hermitian()) return false;
    method_ = "cholesky";
    const Scales scales = scales_for(measure({a_.data, 1, a_.rows, 0, a_.rows + 1}), 2);
    load_scaled(scales, scales);
    const auto inverse = [this](const Slab& sides, bool /*adjoint*/) {
      for (const bool adjoint : {false, true}) factoriser_.solve_triangle(factors_, true, adjoint, sides);
    };
    return factoriser_.cholesky(factors_) && substitute(inverse, scales, scales);
  }

  bool by_lu() {
    method_ = "lu";
    const Scales rows = scales_for(measure(a_.transposed()));
    const Scales columns = scales_for(measure(a_, rows));
    load_scaled(rows, columns);
    if (!factoriser_.lu(factors_)) {
      run_.result = {{"method", method_}};
      singular("exactly: a pivot is zero");
    }
    return substitute([this](const Slab& sides, bool adjoint) { factoriser_.solve_lu(factors_, !adjoint, sides); },
                      rows, columns);
  }

  // Tall: x = inv(R) Q' b. Wide, where the adjoint was factorised: x = Q inv(R') b.
  void by_qr() {
    method_ = "qr";
    const bool tall = a_.rows >= a_.columns;
    arrange({.from = tall ? a_ : a_.transposed(), .conjugated = !tall}, factors_);
    factoriser_.qr(factors_);
    const Slab r = allocate(factors_.columns, factors_.columns);
    arrange({.from = view(factors_, r.rows), .upper_triangle = true}, r);
    const auto inverse = [&](const Slab& sides, bool adjoint) { factoriser_.solve_triangle(r, false, adjoint, sides); };
    const double inverse_size = inverse_norm(inverse);
    scaled_condition_ = condition_ =
        std::isinf(inverse_size) ? inverse_size : norm_of(measure(view(r, r.rows))) * inverse_size;

    arrange({.from = b_}, x_);
    if (tall) factoriser_.apply_q(factors_, true, x_);
    if (a_.rows != a_.columns && condition_ * cutoff() > 0.01) {
      by_singular_values(r, !tall);
    } else {
      inverse(x_, !tall);
    }
    if (!tall) factoriser_.apply_q(factors_, false, x_);
    deliver();
  }

  // NumPy's: singular values below this share of the largest count as zero.
  [[nodiscard]] double cutoff() const { return kEpsilon * static_cast<double>(factors_.rows); }

  // Applies the pseudo-inverse of R, or of its adjoint, to the top of x_.
  void by_singular_values(const Slab& r, bool adjoint) {
    method_ = "svd";
    const Index n = r.rows;
    const Slab square = adjoint ? allocate(n, n) : r;
    if (adjoint) arrange({.from = view(r, n).transposed(), .conjugated = true}, square);
    const Slab u = allocate(n, n);
    const Slab vh = allocate(n, n);
    double* const values = keep(place_.scratch<double>(n));
    if (!factoriser_.svd(square, values, u.data, vh.data))
      fail(ErrorKind::kAnswer, "the singular values of {} did not converge. Try another --backend.", run_.names[0]);
    Scales inverses = place_.fetch(values, n);
    const double largest = inverses[0];
    rank_ = std::ranges::count_if(inverses, [&](double value) { return value > cutoff() * largest; });
    scaled_condition_ = condition_ = inverses.back() > 0 ? largest / inverses.back() : HUGE_VAL;
    for (Index i = 0; i < n; ++i) inverses[i] = i < rank_ ? 1 / inverses[i] : 0;

    // Column-major M' S is row-major S' conj(M), which is what Product describes.
    const Slab sides = allocate(n, x_.columns);
    const Slab product = allocate(n, x_.columns);
    const auto apply_adjoint = [&](const Slab& matrix, const Strided<T>& from, const Scales& scales) {
      arrange({.from = from, .row_scales = placed(scales)}, sides);
      arrange({.from = view(matrix, n), .conjugated = true}, matrix);
      factoriser_.multiply({run_.output.dtype(), x_.columns, n, n, 1, {sides.data}, {matrix.data, true}, product.data});
    };
    apply_adjoint(u, view(x_, n), {});
    apply_adjoint(vh, view(product, n), inverses);
    arrange({.from = view(product, n)}, x_);
  }

  const DenseSystem& system_;
  Factoriser& factoriser_;
  const Run& run_;
  const Workspace& place_;
  std::vector<std::shared_ptr<void>> kept_;
  Strided<T> a_;
  Strided<T> b_;
  Slab factors_;
  Slab x_;
  Slab probe_;
  std::vector<Norms> a_columns_;
  std::vector<Norms> b_columns_;
  std::string method_;
  Index rank_ = factors_.columns;
  double residual_ = 0;
  double backward_error_ = 0;
  double condition_ = 0;
  double scaled_condition_ = 0;
};

}  // namespace

void solve_dense(const DenseSystem& system, Factoriser& factoriser, const Run& run) {
  if (is_complex(run.output.dtype())) return Methods<Complex<double>>(system, factoriser, run).solve();
  Methods<double>(system, factoriser, run).solve();
}

}  // namespace gpukit
