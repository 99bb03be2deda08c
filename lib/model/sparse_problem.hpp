#pragma once

#include <algorithm>

#include "lib/model/operation.hpp"

namespace gpukit {

// Makes a sparse matrix from sparse ones, on the CPU. Its step replaces the output, whose size only the values settle.
class SparseResultProblem : public Problem {
 public:
  // A job that asks for a GPU, or for one variant, gets the dense computation that those stand for.
  static bool suits(const Request& request) {
    return std::ranges::count(request.backends, Backend::kCpu) > 0 && !request.inputs.empty() &&
           std::ranges::all_of(request.inputs, &Spec::sparse);
  }

  [[nodiscard]] std::string refusal(const Variant& variant) const final {
    return variant.on_gpu() || variant.library != Library::kNone ? "the result is sparse" : "";
  }

  [[nodiscard]] Step prepare(const Variant& /*variant*/, const Workspace& /*workspace*/) const final {
    return [this](const Run& run) {
      run.output = compute(run);
      run.output.spec.metadata = output->metadata;
    };
  }

 protected:
  // `dense` is the same problem on expanded inputs.
  SparseResultProblem(const Request& request, const Problem& dense) {
    inputs = dense.inputs;
    for (size_t i = 0; i < inputs.size(); ++i) inputs[i].nonzeros = request.inputs[i].nonzeros;
    output = dense.output;
    output->nonzeros = 1;  // so that the step runs
    output->metadata.expands = true;
    length_varies = true;
  }

  [[nodiscard]] virtual Array compute(const Run& run) const = 0;
};

}  // namespace gpukit
