// Inspects the system, tries methods in turn, and judges each by the true residual, never by its own recurrence.
#include <algorithm>
#include <utility>

#include "kernels/sparse_solve/system_passes.hpp"
#include "lib/ops/sparse_solve/krylov.hpp"

namespace gpukit {
namespace {

struct Attempt {
  Method method = Method::kAuto;
  Index iterations = 0;
  double residual = 0;
  double backward_error = 0;
  bool converged = false;
  std::string_view ending = "stalled";

  [[nodiscard]] std::string name() const { return name_in(method_choices(), method); }
};

template <class T>
class Solver {
 public:
  Solver(const SolveProblem& problem, Backend backend, const Run& run)
      : problem_(problem),
        settings_(problem.settings()),
        run_(run),
        machine_(run.input(0), backend, run.workspace),
        x_(run.output.data<T>()),
        m_(machine_.vectors(1)),
        b_(machine_.vectors(1)),
        r_(machine_.vectors(1)) {}

  void solve() {
    const std::vector<Method> methods = inspect_matrix();
    scale_right_hand_side();
    std::vector<Attempt> attempts;
    for (const Method method : methods) {
      attempts.push_back(attempt(method));
      if (!attempts.back().converged) continue;
      deliver(attempts.back());
      return;
    }
    report(std::ranges::min(attempts, {},
                            [](const Attempt& a) { return std::isnan(a.residual) ? HUGE_VAL : a.residual; }));
    std::vector<std::string> stories;
    for (const Attempt& a : attempts) {
      stories.push_back(fmt::format("{} {} at a residual of {:.1e} after {} iterations", a.name(), a.ending, a.residual,
                                    a.iterations));
    }
    fail(ErrorKind::kAnswer,
         "{} was not solved to {:g}: {}. Try a larger --max-iterations or --tol{}; the matrix may also be singular, or "
         "need a direct solver.",
         run_.names[0], settings_.tolerance, join(stories, "; "),
         settings_.method == Method::kAuto ? "" : ", or --method auto");
  }

 private:
  [[nodiscard]] bool jacobi() const { return settings_.preconditioner != Preconditioner::kNone; }

  double largest(const T* values, double reference = 0) const {
    machine_.run(Largest<T>{{machine_.results()}, values, reference});
    return machine_.read_results()[0];
  }

  // Returns the sum of the result's squares.
  double rescale(const T* from, T* to, double factor, bool round = false) const {
    machine_.run(Rescale<T>{{machine_.results()}, from, to, factor, round});
    return machine_.read_results()[0];
  }

  // Fills the preconditioner, and returns the methods to try.
  std::vector<Method> inspect_matrix() {
    using Found = Survey<T>;
    const bool choose = settings_.method == Method::kAuto;
    machine_.run(Found{{machine_.results()}, machine_.matrix(), m_.get(), jacobi(), choose});
    const auto found = machine_.template read_results<Found::kSums>();
    if (found[Found::kNotFinite] > 0) refuse("{} holds NaN or infinity.", run_.names[0]);
    if (found[Found::kEmptyRow] > 0) {
      fail(ErrorKind::kAnswer, "{} is singular: row {:.0f}, counting from 1, is all zero.", run_.names[0],
           found[Found::kEmptyRow]);
    }
    if (found[Found::kDiagonalZero] > 0 && jacobi())
      run_.workspace.log->detail("Jacobi leaves the rows with a zero on the diagonal unscaled.");
    matrix_norm_ = found[Found::kNorm];
    if (!choose) return {settings_.method};
    if (found[Found::kNotHermitian] > 0 || found[Found::kDiagonalNotPositive] > 0)
      return {Method::kBicgstab, Method::kGmres};
    return {Method::kCg, Method::kBicgstab, Method::kGmres};
  }

  // A power of two brings b near 1, so that its squares neither overflow nor vanish. x is scaled back at the end.
  void scale_right_hand_side() {
    const T* source = b_.get();
    if (run_.inputs.size() > 1) {
      source = run_.input(1).template data<T>();
    } else {
      rescale(nullptr, x_, 1);
      machine_.multiply(x_, b_.get(), Largest<T>{{machine_.results()}, b_.get()});
    }
    const double size = largest(source);
    if (!std::isfinite(size)) refuse("{} holds NaN or infinity.", run_.names.back());
    scale_ = size > 0 ? std::ldexp(1.0, -std::clamp(std::ilogb(size), -1000, 1000)) : 1;
    b_largest_ = size * scale_;
    b_squares_ = rescale(source, b_.get(), scale_);
  }

  void load_first_guess() const {
    if (!settings_.start || b_squares_ == 0) {
      run_.workspace.zero(x_, run_.output.spec.bytes());
      return;
    }
    std::vector<T> guess;
    for (Index i = 0; i < machine_.rows(); ++i) guess.push_back(convert<T>(settings_.start->at(i) * scale_));
    if (!std::ranges::all_of(guess, is_finite<T>)) refuse("--x0 holds NaN or infinity.");
    run_.workspace.put(x_, guess.data(), run_.output.spec.bytes());
  }

  // Sets r and the attempt's errors from x. Returns the sum of r's squares.
  double measure(Attempt& attempt) const {
    machine_.multiply(x_, r_.get(), Residual<T>{{machine_.results()}, b_.get(), r_.get()});
    const double squares = machine_.read_results()[0];
    attempt.residual = squares == 0 ? 0 : std::sqrt(squares / b_squares_);
    attempt.backward_error = squares == 0 ? 0 : largest(r_.get()) / (matrix_norm_ * largest(x_) + b_largest_);
    return squares;
  }

  // A recurrence drifts from the true residual, so a method starts again from that for as long as it gains.
  Attempt attempt(Method method) const {
    const Index limit = settings_.max_iterations.value_or(std::clamp<Index>(10 * machine_.rows(), 1000, 50000));
    const double target = std::pow(std::max(settings_.tolerance, 0x1p-60), 2) * b_squares_;
    const double least_gain = method == Method::kGmres ? 1 - 1e-4 : 0.5;
    Krylov<T> krylov(machine_, method, m_.get(), x_, r_.get());
    Attempt a{method};
    load_first_guess();
    double squares = measure(a);
    for (bool gaining = true; gaining && a.residual > settings_.tolerance && a.iterations < limit;) {
      const Scalars<T> end = krylov.cycle({.iterations = a.iterations,
                                           .limit = limit,
                                           .target = target,
                                           .hopeless = 1e24 * squares,
                                           .residual = squares});
      const double before = std::exchange(squares, measure(a));
      gaining = squares < least_gain * before;
      a.iterations = end.iterations;
      a.ending = end.status == SolverStatus::kBrokeDown ? "broke down"
                 : a.iterations >= limit                ? "reached the limit"
                                                        : "stalled";
    }
    a.converged = a.residual <= settings_.tolerance ||
                  (a.backward_error <= kRoundingLevel && a.residual <= kLargestExcusedResidual);
    return a;
  }

  // The errors reported are those of the x that is written.
  void deliver(Attempt attempt) const {
    const bool solved_exactly = attempt.residual <= settings_.tolerance;
    rescale(x_, x_, 1 / scale_, problem_.single_precision());
    if (!std::isfinite(largest(x_)))
      fail(ErrorKind::kAnswer, "the solution for {} is too large for its type.", run_.names[0]);
    if (problem_.single_precision()) {
      rescale(x_, x_, scale_);
      measure(attempt);
      rescale(x_, x_, 1 / scale_);
    }
    report(attempt);
    if (attempt.residual > settings_.tolerance) {
      run_.workspace.log->note(fmt::format("the residual is {:.1e}, which is as small as {} precision allows here.",
                                           attempt.residual, solved_exactly ? "single" : "double"));
    }
    if (run_.inputs.size() > 1) return;
    const double error = largest(x_, 1);
    run_.result.emplace_back("error", error);
    if (error > std::max(1e-3, 1e4 * settings_.tolerance)) {
      run_.workspace.log->note(
          fmt::format("x is off by up to {:.1e} although the residual is small: {} is ill-conditioned or singular.",
                      error, run_.names[0]));
    }
  }

  void report(const Attempt& attempt) const {
    run_.result = {{"method", attempt.name()},
                   {"precond", std::string(jacobi() ? "jacobi" : "none")},
                   {"iterations", attempt.iterations},
                   {"residual", attempt.residual},
                   {"backward_error", attempt.backward_error},
                   {"converged", attempt.converged}};
  }

  const SolveProblem& problem_;
  const SolveSettings& settings_;
  const Run& run_;
  Machine<T> machine_;
  T* x_;
  std::shared_ptr<T> m_;
  std::shared_ptr<T> b_;
  std::shared_ptr<T> r_;
  double matrix_norm_ = 0;
  double scale_ = 1;
  double b_largest_ = 0;
  double b_squares_ = 0;
};

}  // namespace

Step SolveProblem::prepare(const Variant& variant, const Workspace& workspace) const {
  if constexpr (kWithCuda) {
    if (variant.backend == Backend::kLibrary) cuda::start_sparse(*workspace.stream);
  }
  return [this, backend = variant.backend](const Run& run) {
    if (is_complex(output->dtype)) {
      Solver<Complex<double>>(*this, backend, run).solve();
    } else {
      Solver<double>(*this, backend, run).solve();
    }
  };
}

}  // namespace gpukit
