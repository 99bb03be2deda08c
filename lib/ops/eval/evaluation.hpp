// Runs a Program's passes, on the CPU or on a card.
#pragma once

#include <map>

#include "lib/expr/evaluate.hpp"
#include "lib/model/operation.hpp"

namespace gpukit {

namespace cuda {
class Module;
}

// One expression's code on the cards, which the lanes of a batch and the pieces of a large array share.
struct KernelStore {
  std::string cache_folder;
  std::mutex mutex;
  std::map<std::pair<Card*, std::string>, std::shared_ptr<cuda::Module>> loaded;
};

// Owns its scratch.
using Evaluation = std::function<void(const Run& run, std::byte* out)>;
Evaluation prepare_evaluation(const expr::Program& program, KernelStore& store, const Workspace& workspace);

Cost cost_of(const expr::Program& program, const Variant& variant);

// Why no kernel can be made of it; empty if one can.
std::string refusal_of(const expr::Program& program, const Variant& variant);

// These two are for a build with CUDA. A launch adds its faults to those in the card's memory.
using Launch = std::function<void(const expr::Buffers&, std::byte* out, unsigned* faults, Stream& stream)>;
std::vector<Launch> prepare_launches(const expr::Program& program, KernelStore& store, const Workspace& workspace);
std::string ptx_of(const expr::Program& program);

// Compares a host array with the program's result, worked out anew in long double. 1 is the most error that rounding
// can explain.
double error_of(const expr::Program& program, Inputs inputs, const Array& result, const Workers& workers);

// The same reference for a condition. Rounding may decide some elements either way.
enum class Truth : std::uint8_t { kFalse, kTrue, kEither };
std::vector<Truth> truths_of(const expr::Program& condition, Inputs inputs, const Workers& workers);

}  // namespace gpukit
