#pragma once

#include "lib/core/endpoints.hpp"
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
  // Does all validation. It ends early with a stage whose length varies; the rest then needs a plan of its own.
  Plan(std::span<const Stage> chain, const Operands& operands, const Sink::Needs& needs);

  void choose(const Settings& settings, Circumstances circumstances);

  [[nodiscard]] bool fits(const Operands& operands, const Sink::Needs& needs) const {
    return specs_ == specs_of(operands) && needs_ == needs;
  }
  [[nodiscard]] bool complete() const { return stages.size() == chain.size(); }
  [[nodiscard]] bool wants_gpu() const;

  // The most that any stage holds at once.
  [[nodiscard]] Index peak_bytes() const;

  std::span<const Stage> chain;
  std::vector<PlannedStage> stages;

 private:
  static std::vector<Spec> specs_of(const Operands& operands);

  std::vector<Spec> specs_;
  Sink::Needs needs_;
  std::vector<double> saved_by_card_;  // for each stage, by decoding its files
};

// How messages call a stage's result.
std::string result_name(const Stage& stage);

}  // namespace gpukit
