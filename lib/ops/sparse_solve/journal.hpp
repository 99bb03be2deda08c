// What was tried on a system and how it went: for the terminal, the report and the message of a failure.
#pragma once

#include "lib/algebra/condition.hpp"
#include "lib/ops/sparse_solve/strategy.hpp"
#include "lib/system/stopwatch.hpp"

namespace gpukit {

struct Errors {
  double squares = 0;  // of the residual
  double residual = 0;
  double scaled_residual = 0;  // the same with all rows scaled to one size, so that small equations count too
  double backward = 0;
  double growth = 0;  // |A| |x| / |b|, which the condition is at least
};

struct Attempt {
  const Candidate* candidate = nullptr;
  std::string_view factorisation;
  Index iterations = 0;
  Errors errors{HUGE_VAL, HUGE_VAL, HUGE_VAL, HUGE_VAL};
  std::optional<Sensitivity> sensitivity;
  bool converged = false;
  bool singular = false;
  bool one_of_many = false;  // A is singular, and b such that there are solutions
  std::string ending = "stalled";
  Facts facts;
  std::optional<double> error;  // of an iteration's x, relative to its largest value; empty if it could not be measured

  [[nodiscard]] double worst_residual() const { return std::max(errors.residual, errors.scaled_residual); }
  [[nodiscard]] std::string title() const;
};

class Journal {
 public:
  Journal(const SolveSettings& settings, const Run& run) : settings_(settings), run_(run) {}

  // Each iteration's residual by the method's own recurrence, relative to b.
  void record(const Candidate& candidate, Index iteration, double residual);

  void close(const Attempt& attempt);

  // The figures of the worst right-hand side are kept.
  void conclude(const Attempt& attempt);

  // Writes the result, and warns if a solution is less good than it looks.
  void report(bool single_precision, std::optional<double> error) const;

  [[nodiscard]] std::string failure(bool cpu_allowed) const;

 private:
  void warn(bool single_precision, std::optional<double> error) const;

  const SolveSettings& settings_;
  const Run& run_;
  std::vector<Attempt> attempts_;
  Attempt worst_;
  double doubt_ = 0;  // the largest error of any side, relative to its solution
  bool one_of_many_ = false;
  bool unmeasured_ = false;  // some side's error is not known
  Rows history_{{"attempt", "iteration", "residual"}};
  Stopwatch since_shown_;
};

}  // namespace gpukit
