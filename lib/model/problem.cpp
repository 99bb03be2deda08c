#include "lib/model/problem.hpp"

#include <numeric>

namespace gpukit {

void CheckTotal::add(const Check& check, Index elements) {
  checked_ += check.checked.value_or(elements);
  elements_ += elements;
  if (worst_ && !worst_->passed()) return;
  if (!worst_ || !check.passed() || worst_->error == 0 ||
      check.error * worst_->tolerance > worst_->error * check.tolerance)
    worst_ = check;
}

std::optional<Check> CheckTotal::worst() const {
  if (!worst_) return std::nullopt;
  return Check{worst_->error, worst_->tolerance, checked_ < elements_ ? std::optional(checked_) : std::nullopt};
}

double Problem::footprint() const {
  double bytes = output ? static_cast<double>(output->bytes()) : 0;
  for (const Spec& input : inputs) bytes += static_cast<double>(input.bytes());
  for (const std::optional<Spec>& result : further) bytes += result ? static_cast<double>(result->bytes()) : 0;
  return bytes;
}

std::vector<size_t> all_axes(size_t rank) {
  std::vector<size_t> axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

}  // namespace gpukit
