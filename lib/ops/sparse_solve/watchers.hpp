// What can be learnt from an iteration while it runs.
#pragma once

#include <bit>

#include "lib/ops/sparse_solve/system.hpp"

namespace gpukit {

// How far x moves while the residual loses its last few digits. Where each step shrinks all parts of the error alike,
// that tells how far x still is from the solution.
template <class T>
class LateMovement {
 public:
  LateMovement(const Machine<T>& machine, const System<T>& system, double tolerance)
      : machine_(machine), system_(system), tolerance_(tolerance) {}

  void see(double residual) {
    if (moved_ || !(residual < 1000 * tolerance_ && residual > 4 * tolerance_)) return;
    moved_ = machine_.vectors(1);
    machine_.run(Rescale<T>{{machine_.results()}, system_.x(), moved_.get(), -1});
    residual_ = residual;
  }

  // Relative to x's largest value. Zero if the method went by too quickly to tell.
  [[nodiscard]] double error_at(double residual) const {
    if (!moved_) return 0;
    machine_.run(Weigh<T>{{}, nullptr, system_.x(), moved_.get(), true});
    return system_.largest(moved_.get()) / system_.largest(system_.x()) * std::min(1.0, residual / residual_);
  }

 private:
  const Machine<T>& machine_;
  const System<T>& system_;
  double tolerance_;
  double residual_ = 0;
  std::shared_ptr<T> moved_;
};

// Forecasts how long an iteration will take, each time that its steps have doubled.
class Pace {
 public:
  explicit Pace(double tolerance) : tolerance_(std::max(tolerance, 0x1p-52)) {}

  // The steps still needed at the rate since the last forecast. Empty between forecasts.
  std::optional<double> see(Index iteration, double residual) {
    constexpr Index kFirstForecast = 32;
    best_ = std::min(best_, residual);
    if (!std::has_single_bit(static_cast<std::uint64_t>(iteration))) return std::nullopt;
    const double gained = std::log(std::exchange(earlier_best_, best_) / best_);
    if (iteration < kFirstForecast || best_ <= tolerance_) return std::nullopt;
    return gained > 0 ? std::log(best_ / tolerance_) / gained * static_cast<double>(iteration) / 2 : HUGE_VAL;
  }

 private:
  double tolerance_;
  double best_ = HUGE_VAL;
  double earlier_best_ = HUGE_VAL;
};

}  // namespace gpukit
