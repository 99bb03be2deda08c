#include "lib/engine/uses.hpp"

#include <algorithm>
#include <set>

namespace gpukit {
namespace {

bool is_among(ValueId value, const std::vector<ValueId>& values) { return std::ranges::count(values, value) > 0; }

template <class Test>
bool all_outputs_of(ValueId value, Outputs outputs, const Test& test) {
  return std::ranges::all_of(outputs,
                             [&](const Output& one) { return !is_among(value, one.values) || test(one.needs()); });
}

bool only_to_pictures(ValueId value, Outputs outputs) {
  return all_outputs_of(value, outputs, [](const Sink::Needs& needs) { return needs.picture; });
}

bool is_seen(ValueId value, const Graph& graph, Outputs outputs) {
  const auto only_shows_it = [&](const Stage& reader) {
    if (is_among(value, reader.option_arrays)) return false;
    return !is_among(value, reader.inputs) ||
           (reader.declaration->keeps_looks && is_seen(reader.results[0], graph, outputs));
  };
  return (is_read(value, graph) || is_written(value, outputs)) && only_to_pictures(value, outputs) &&
         std::ranges::all_of(graph.stages, only_shows_it);
}

}  // namespace

bool is_read(ValueId value, const Graph& graph) {
  return std::ranges::any_of(graph.stages, [&](const Stage& stage) {
    return is_among(value, stage.inputs) || is_among(value, stage.option_arrays);
  });
}

bool stacks_files(const Stage& stage, const Graph& graph) {
  return stage.declaration->stacks && std::ranges::none_of(graph.stages, [&](const Stage& earlier) {
           return std::ranges::find_first_of(earlier.results, stage.inputs) != earlier.results.end();
         });
}

bool is_written(ValueId value, Outputs outputs) {
  return std::ranges::any_of(outputs, [&](const Output& output) { return is_among(value, output.values); });
}

Wanted wanted_of(const Stage& stage, const Graph& graph, Outputs outputs, bool all_results) {
  const ValueId main = stage.results[0];
  Wanted wanted{.ends_chain = !is_read(main, graph),
                .to_file = !all_outputs_of(main, outputs, [](const Sink::Needs& needs) { return !needs.file; }),
                .seen = is_seen(main, graph, outputs)};
  wanted.to_picture = wanted.ends_chain && wanted.seen;
  for (const ValueId result : std::span(stage.results).subspan(1))
    wanted.further.push_back(all_results || is_read(result, graph) || is_written(result, outputs));
  return wanted;
}

Spec as_outputs_take(ValueId value, Spec spec, Outputs outputs) {
  const Metadata& meaning = spec.metadata;
  spec.dtype = meaning.rounds_to.value_or(spec.dtype);
  const auto rounds = [&](const Sink::Needs& needs) {
    return needs.deepest && *meaning.levels.depth <= *needs.deepest;
  };
  if (meaning.on_own_scale() && kind_of(spec.dtype) == 'f' && all_outputs_of(value, outputs, rounds))
    spec.dtype = *meaning.levels.depth;
  return spec;
}

std::vector<bool> stages_behind(ValueId value, const Graph& graph) {
  std::vector<bool> behind(graph.stages.size());
  std::set<ValueId> needed{value};
  for (size_t i = behind.size(); i-- > 0;) {
    const Stage& stage = graph.stages[i];
    behind[i] = std::ranges::any_of(stage.results, [&](ValueId result) { return needed.contains(result); });
    if (behind[i]) needed.insert(stage.inputs.begin(), stage.inputs.end());
  }
  return behind;
}

}  // namespace gpukit
