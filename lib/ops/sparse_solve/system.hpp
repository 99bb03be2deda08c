// A x = b for one right-hand side at a time: what kind of matrix A is, and how good an x is.
#pragma once

#include "lib/ops/sparse_solve/journal.hpp"
#include "lib/ops/sparse_solve/machine.hpp"

namespace gpukit {

template <class T>
class System {
 public:
  System(const SolveProblem& problem, const Machine<T>& machine, const Run& run)
      : problem_(problem),
        machine_(machine),
        run_(run),
        sizes_(run.workspace.scratch<double>(machine.rows())),
        vectors_(machine.vectors(problem.sides() > 1 ? 3 : 2)) {
    inspect();
  }

  [[nodiscard]] const MatrixTraits& traits() const { return traits_; }
  [[nodiscard]] T* b() const { return vectors_.get(); }
  [[nodiscard]] T* r() const { return b() + machine_.rows(); }
  [[nodiscard]] T* x() const { return problem_.sides() > 1 ? r() + machine_.rows() : run_.output.data<T>(); }
  [[nodiscard]] double b_squares() const { return b_squares_; }
  [[nodiscard]] bool has_empty_rows() const { return has_empty_rows_; }
  [[nodiscard]] bool has_b() const { return run_.inputs.size() > 1; }

  // A power of two brings b near 1, so that its squares neither overflow nor vanish. x is scaled back at the end.
  void take_side(Index side) {
    side_ = side;
    machine_.run(Rescale<T>{{machine_.results()},
                            has_b() ? run_.input(1).template data<T>() + side : nullptr,
                            has_b() ? b() : x(),
                            1,
                            false,
                            problem_.sides()});
    if (!has_b()) machine_.multiply(x(), b(), Nothing<T>{});
    const double size = largest(b());
    if (!std::isfinite(size)) refuse("{} holds NaN or infinity.", run_.names.back());
    if (has_empty_rows_) require_empty_rows_to_be_met();
    if (!has_b() && size <= 4 * 0x1p-52 * traits_.norm && rows_sum_to_zero())
      fail(ErrorKind::kAnswer,
           "{} is singular: each of its rows sums to zero. Fix one unknown's value, or give a right-hand side that "
           "sums to zero.",
           run_.names[0]);
    scale_ = size > 0 ? std::ldexp(1.0, -std::clamp(std::ilogb(size), -1000, 1000)) : 1;
    b_largest_ = size * scale_;
    b_squares_ = rescale(b(), scale_);
  }

  void load_first_guess() const {
    load_start();
    if (traits_.one_sided_rows && traits_.hermitian) machine_.run(MeetIdentityRows<T>{{}, machine_.matrix(), b(), x()});
  }

  // Also leaves x's residual in r. With `past_rounding`, rows that are met as well as rounding allows count as met
  // exactly: the rounding of a penalty row would otherwise hide all that is left to do.
  [[nodiscard]] Errors measure(bool past_rounding = false) const {
    const double negligible = past_rounding ? 0x1p-52 * largest(x()) : 0;
    machine_.multiply(x(), r(), Residual<T>{{machine_.results()}, b(), sizes_.get(), traits_.norm, r(), negligible});
    const auto [squares, scaled, scaled_b] = machine_.template read_results<3>();
    if (b_squares_ == 0) return {};
    if (!std::isfinite(squares)) return {HUGE_VAL, HUGE_VAL, HUGE_VAL, HUGE_VAL};
    const double terms = traits_.norm * largest(x());
    const auto rows = static_cast<double>(machine_.rows());
    const double scaled_backward = std::sqrt(scaled / rows) / (terms + std::sqrt(scaled_b / rows));
    return {squares, std::sqrt(squares / b_squares_), std::sqrt(scaled / scaled_b),
            std::max(largest(r()) / (terms + b_largest_), scaled_backward), terms / b_largest_};
  }

  // Moves x into the result. Returns the errors of the x that is written, if rounding has changed them.
  [[nodiscard]] std::optional<Errors> store(bool solved) const {
    std::optional<Errors> rounded;
    rescale(x(), 1 / scale_, problem_.single_precision());
    const double size = largest(x());
    if (!std::isfinite(size) ||
        (solved && b_squares_ > 0 && size < (problem_.single_precision() ? 0x1p-126 : 0x1p-1022)))
      fail(ErrorKind::kAnswer, "the solution for {} is too {} for its type.", run_.names[0],
           size < 1 ? "small" : "large");
    if (problem_.single_precision()) {
      rescale(x(), scale_);
      rounded = measure();
      rescale(x(), 1 / scale_);
    }
    if (problem_.sides() > 1)
      machine_.run(Rescale<T>{{machine_.results()}, x(), run_.output.data<T>() + side_, 1, false, 1, problem_.sides()});
    return rounded;
  }

  [[nodiscard]] double largest(const T* values, double reference = 0) const {
    machine_.run(Largest<T>{{machine_.results()}, values, reference});
    return machine_.read_results()[0];
  }

 private:
  void load_start() const {
    const Array* const start = problem_.settings().start.get();
    if (start == nullptr || b_squares_ == 0) return run_.workspace.zero(x(), machine_.rows() * Index{sizeof(T)});
    std::vector<T> guess;
    for (Index i = 0; i < machine_.rows(); ++i)
      guess.push_back(convert<T>(start->at(i * problem_.sides() + side_) * scale_));
    if (!std::ranges::all_of(guess, is_finite<T>)) refuse("--x0 holds NaN or infinity.");
    run_.workspace.put(x(), guess.data(), machine_.rows() * Index{sizeof(T)});
  }

  // Returns the sum of the result's squares.
  double rescale(T* values, double factor, bool round = false) const {
    machine_.run(Rescale<T>{{machine_.results()}, values, values, factor, round});
    return machine_.read_results()[0];
  }

  // A mesh's unused nodes leave equations that read 0 = 0.
  void require_empty_rows_to_be_met() const {
    const std::vector<T> side = run_.workspace.fetch(b(), machine_.rows());
    const std::vector<double> sizes = run_.workspace.fetch(sizes_.get(), machine_.rows());
    for (Index row = 0; row < machine_.rows(); ++row) {
      if (sizes[row] == 0 && (!has_b() || magnitude(side[row]) > 0))
        fail(ErrorKind::kAnswer, "{} is singular: row {}, counting from 1, is all zero.", run_.names[0], row + 1);
    }
  }

  // With b = A times ones, and each row by its own size.
  [[nodiscard]] bool rows_sum_to_zero() const {
    const std::vector<T> sums = run_.workspace.fetch(b(), machine_.rows());
    const std::vector<double> sizes = run_.workspace.fetch(sizes_.get(), machine_.rows());
    return std::ranges::equal(sums, sizes, [](T sum, double size) { return magnitude(sum) <= 4 * 0x1p-52 * size; });
  }

  void inspect() {
    using Found = Survey<T>;
    auto* const roots = reinterpret_cast<double*>(r());  // which is free until the first residual
    machine_.run(RowScales<T>{{machine_.results()}, machine_.matrix(), roots});
    const auto gaps = machine_.template read_results<2>();
    machine_.run(Found{{machine_.results()}, machine_.matrix(), roots, problem_.matrix_rounding(), sizes_.get()});
    const auto found = machine_.template read_results<Found::kSums>();
    if (found[Found::kNotFinite] > 0) refuse("{} holds NaN or infinity.", run_.names[0]);
    has_empty_rows_ = gaps[RowScales<T>::kEmptyRow] > 0;
    if (found[Found::kLower] != found[Found::kUpper])
      run_.workspace.log->note(
          fmt::format("{} is triangular. If it is meant as half of a symmetric matrix, its banner must say symmetric.",
                      run_.names[0]));
    traits_ = {.rows = machine_.rows(),
               .entries = machine_.entries(),
               .hermitian = found[Found::kNotHermitian] == 0,
               .symmetric = found[Found::kNotSymmetric] == 0,
               .one_sided_rows = found[Found::kOneSided] > 0,
               .positive = found[Found::kNotPositive] == 0,
               .negative = found[Found::kNotNegative] == 0,
               .zero_diagonal = gaps[RowScales<T>::kZeroDiagonal] > 0,
               .coupling = found[Found::kCoupling],
               .norm = found[Found::kNorm]};
  }

  const SolveProblem& problem_;
  const Machine<T>& machine_;
  const Run& run_;
  std::shared_ptr<double> sizes_;
  std::shared_ptr<T> vectors_;
  MatrixTraits traits_;
  bool has_empty_rows_ = false;
  Index side_ = 0;
  double scale_ = 1;
  double b_largest_ = 0;
  double b_squares_ = 0;
};

}  // namespace gpukit
