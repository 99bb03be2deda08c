// What becomes of a value: which stages read it, and which outputs take it.
#pragma once

#include "lib/engine/graph.hpp"

namespace gpukit {

bool is_read(ValueId value, const Graph& graph);
bool is_written(ValueId value, Outputs outputs);

// Whether the stage joins arrays along a new axis, and no earlier stage has made any of them.
bool stacks_files(const Stage& stage, const Graph& graph);

// With `all_results`, every further result counts as wanted.
Wanted wanted_of(const Stage& stage, const Graph& graph, Outputs outputs, bool all_results);

// The value as its outputs take it: after its one rounding, and in 8 or 16 bits if each would round it to that anyway.
Spec as_outputs_take(ValueId value, Spec spec, Outputs outputs);

// The stages that a value depends on, its own included.
std::vector<bool> stages_behind(ValueId value, const Graph& graph);

}  // namespace gpukit
