#pragma once

#include "lib/model/operation.hpp"

namespace gpukit {

enum class Method : std::uint8_t { kAuto, kCg, kMinres, kBicgstab, kGmres, kDirect };
enum class Preconditioning : std::uint8_t { kAuto, kNone, kJacobi, kIlu, kMultigrid };

const Choices<Method>& method_choices();
const Choices<Preconditioning>& preconditioning_choices();

class EarlyOrdering;

struct SolveSettings {
  Method method = Method::kAuto;
  Preconditioning preconditioning = Preconditioning::kAuto;
  double tolerance = 1e-8;
  std::optional<Index> max_iterations;
  std::shared_ptr<const Array> start;  // these three are on the host, or null
  std::shared_ptr<const Array> coordinates;
  std::shared_ptr<const Array> null_space;
  bool keep_partial = false;
  std::string history;
  std::vector<Backend> backends;  // to which it may hand the work
};

inline bool factorises(const Variant& variant) {
  return variant.library == Library::kCusolver || variant.library == Library::kCudss;
}

// Every system is solved in double precision; a single-precision one is rounded at the end.
class SolveProblem final : public Problem {
 public:
  SolveProblem(const Request& request, SolveSettings settings);

  [[nodiscard]] std::string refusal(const Variant& variant) const override;
  [[nodiscard]] Cost cost(const Variant& variant) const override;
  [[nodiscard]] Step prepare(const Variant& variant, const Workspace& workspace) const override;
  [[nodiscard]] std::shared_ptr<void> begin_early(const HostInputs& on_host, const Workers& workers) const override;
  [[nodiscard]] Check check(Inputs originals, const Array& result, const Workers& workers) const override;

  [[nodiscard]] const SolveSettings& settings() const { return settings_; }
  [[nodiscard]] bool single_precision() const { return output->metadata.rounds_to.has_value(); }
  [[nodiscard]] double matrix_rounding() const { return matrix_rounding_; }  // up to which A counts as symmetric
  [[nodiscard]] bool tall() const { return inputs[0].shape[0] > inputs[0].shape[1]; }
  [[nodiscard]] Index sides() const { return output->rank() > 1 ? output->shape[1] : 1; }

 private:
  [[nodiscard]] bool may_factorise() const;

  SolveSettings settings_;
  double matrix_rounding_;
  bool keeps_factors_;
  mutable std::weak_ptr<EarlyOrdering> early_ordering_;  // of the job in hand, until its first run takes it
};

// A residual above --tol still counts as solved when the backward error is this small, since no arithmetic does better.
// A huge x makes the backward error of a singular system small too. A factorisation can tell; an iteration cannot, and
// so is excused only up to kLargestExcusedResidual.
constexpr double kRoundingLevel = 8 * 0x1p-52;
constexpr double kLargestExcusedResidual = 1e-6;

constexpr Index kMostDenseRows = 40000;
constexpr Index kFewEntries = 500000;  // the CPU analyses so many in the time that a card takes to start

}  // namespace gpukit
