// Filtering with premultiplied alpha, and in linear light.
#pragma once

#include "kernels/light/light.hpp"
#include "lib/model/operation.hpp"

namespace gpukit {

void declare_linear(Options& options, bool& linear);

// For the first input. Refuses --linear where nothing says what white is.
Light light_of(const Request& request, bool linear);

using MakeProblem = std::function<std::unique_ptr<Problem>(const Spec& samples, std::optional<DType> rounded_to)>;

// The problem that `make` gives, between the two conversions if any is needed. --verify runs it in double precision
// too, as the CPU variant `reference`.
std::unique_ptr<Problem> in_light(const Light& light, const Spec& samples, std::optional<DType> rounded_to,
                                  const MakeProblem& make, const Variant& reference = {"", Backend::kCpu});

}  // namespace gpukit
