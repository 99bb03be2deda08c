#pragma once

#include "lib/engine/choice.hpp"
#include "lib/engine/operand.hpp"

namespace gpukit {

// Each stage's inputs. Null stands for the previous stage's result.
using Operands = std::vector<std::vector<std::shared_ptr<Operand>>>;

struct PlannedStage {
  std::unique_ptr<Problem> problem;
  std::vector<DType> input_types;  // before the engine converts them
  std::optional<Spec> result;      // after it has converted the output
  Choice choice;
  const Variant* prepared = nullptr;  // whose step this is
  Step step;

  [[nodiscard]] DType result_type() const { return result ? result->dtype : DType::kFloat32; }

  void release_step() {
    prepared = nullptr;
    step = nullptr;
  }
};

// A chain worked out for inputs of certain shapes and types. It serves every later job with the same ones.
class Plan {
 public:
  // Does all validation.
  Plan(const Chain& chain, const Operands& operands, bool to_picture);

  void choose(const Settings& settings, const Circumstances& circumstances);

  [[nodiscard]] bool fits(const Operands& operands) const { return specs_ == specs_of(operands); }
  [[nodiscard]] bool wants_gpu() const;

  // The most that any stage holds at once.
  [[nodiscard]] Index peak_bytes() const;

  std::vector<PlannedStage> stages;

 private:
  static std::vector<Spec> specs_of(const Operands& operands);

  const Chain* chain_;
  std::vector<Spec> specs_;
};

// How messages call a stage's result.
std::string result_name(const Stage& stage);

}  // namespace gpukit
