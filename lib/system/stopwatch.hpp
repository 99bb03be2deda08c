#pragma once

#include <algorithm>
#include <chrono>
#include <vector>

namespace gpukit {

class Stopwatch {
 public:
  [[nodiscard]] double seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

// Adds the seconds from its construction to its destruction to a total.
class Charge {
 public:
  explicit Charge(double& seconds) : seconds_(&seconds) {}
  Charge(const Charge&) = delete;
  Charge& operator=(const Charge&) = delete;
  ~Charge() { *seconds_ += watch_.seconds(); }

 private:
  double* seconds_;
  Stopwatch watch_;
};

inline double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

}  // namespace gpukit
