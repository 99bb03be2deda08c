#include "cmd/explain.hpp"

#include <list>
#include <nlohmann/json.hpp>

#include "cmd/reports.hpp"
#include "lib/engine/plan.hpp"
#include "lib/io/files/output_file.hpp"

namespace gpukit {
namespace {

// It tells the plan what a file would need, and is never written to.
class UnopenedSink final : public Sink {
 public:
  explicit UnopenedSink(Needs needs) : needs_(needs) {}

  [[nodiscard]] Needs needs() const override { return needs_; }
  Written write(const Array& array, const Workspace& /*host*/) override { return {array.spec}; }
  void commit() override {}

 private:
  Needs needs_;
};

Workspace host_of(Session& session, const CommonOptions& common) {
  return {session.workers(common.settings.threads), &session.console, &session.runtime.host_memory()};
}

std::string describe_value(const std::string& name, const Spec& spec) {
  const std::string& dims = spec.metadata.dims;
  return fmt::format("{}: {} {}{}", name, describe(spec.shape), name_of(spec.dtype),
                     dims.empty() ? "" : ", axes " + dims);
}

std::string_view manner_without_room(const Problem& problem) {
  if (!problem.tile_axes().empty() || problem.fold()) return "in tiles";
  return problem.expand().empty() ? "" : "in several passes of tiles";
}

// What a card has free is not asked, since that would start it.
std::string manner_of(const Task& task, Index bytes, const Settings& settings) {
  constexpr Index kFitsAnyCard = Index{1} << 30;
  const bool on_gpu = task.variant().on_gpu();
  const Index limit = on_gpu ? settings.memory_limit : std::min(settings.host_memory_limit, host_memory_size());
  if (bytes <= limit && (!on_gpu || bytes <= kFitsAnyCard)) return "whole";
  const std::string_view otherwise = manner_without_room(*task.problem);
  if (bytes > limit) return std::string(otherwise.empty() ? "whole, which does not fit" : otherwise);
  return fmt::format("whole if the card has room{}{}", otherwise.empty() ? "" : ", or else ", otherwise);
}

Json stage_json(const Task& task, const Plan& plan, const Chain& chain, const Operands& files,
                const Settings& settings) {
  const Index bytes = task.array_bytes() + task.problem->cost(task.variant()).scratch;
  Json json{{"command", chain.graph.stages[task.stage].declaration->name},
            {"backend", name_of(task.variant().backend)},
            {"variant", task.variant().name},
            {"reason", task.choice.reason},
            {"bytes", bytes},
            {"runs", manner_of(task, bytes, settings)}};
  for (const auto& [key, values] : {std::pair("inputs", &task.inputs), std::pair("results", &task.results)}) {
    json[key] = Json::array();
    for (const ValueId value : *values) {
      if (plan.specs[value])
        json[key].push_back(
            describe_value(files[value] ? files[value]->name() : chain.graph.names[value], *plan.specs[value]));
    }
  }
  return json;
}

}  // namespace

void explain(Session& session, const Chain& chain, const CommonOptions& common, const Operands& files) {
  std::list<UnopenedSink> sinks;
  std::vector<Output> outputs;
  for (const Chain::Destination& one : chain.destinations) {
    const bool is_file = !one.path.empty() && !one.path.ends_with('}');
    outputs.push_back({one.values, is_file ? &sinks.emplace_back(io::needs_of(one.path, one.settings)) : nullptr});
  }
  Plan plan(chain.graph, 0, files, outputs, common.settings, host_of(session, common));
  plan.choose({session.runtime.started(common.settings.device), session.runtime.loaded_libraries()});
  Json report = start_report(chain.graph.stages.back().declaration->name);
  Json& stages = report["plan"] = Json::array();
  std::string text;
  for (const Task& task : plan.tasks) {
    if (task.converts) continue;
    const Json& stage = stages.emplace_back(stage_json(task, plan, chain, files, common.settings));
    const auto word = [&](const char* key) { return stage[key].get<std::string>(); };
    text += fmt::format("{}. {}: {}, variant {} ({})\n", stages.size(), word("command"), word("backend"),
                        word("variant"), word("reason"));
    for (const Json& input : stage["inputs"]) text += fmt::format("   reads {}\n", printable(input.get<std::string>()));
    for (const Json& result : stage["results"]) text += fmt::format("   makes {}\n", result.get<std::string>());
    text += fmt::format("   needs {}, and runs {}\n", describe_bytes(stage["bytes"].get<double>()), word("runs"));
  }
  for (size_t i = plan.end; i < chain.graph.stages.size(); ++i) {
    const std::string_view name = chain.graph.stages[i].declaration->name;
    stages.push_back({{"command", name}});
    text += fmt::format("{}. {}: planned when the values before it are known\n", i + 1, name);
  }
  for (const Chain::Destination& destination : chain.destinations) {
    for (const ValueId value : destination.values)
      text += fmt::format("{} goes to {}\n", chain.graph.names[value],
                          destination.path.empty() ? "standard output" : printable(destination.path));
  }
  common.json ? print_report(session, report) : session.console.print(text);
}

void emit_code(Session& session, const Chain& chain, const CommonOptions& common, const Operands& files) {
  const std::string path = common.outputs.empty() ? "-" : common.outputs[0];
  if (common.outputs.size() > 1 || (!path.ends_with(".cu") && !path.ends_with(".ptx") && path != "-"))
    refuse("--emit writes code in place of the result, so -o must end in .cu or .ptx, or be left out.");
  const Plan plan(chain.graph, 0, files, {}, common.settings, host_of(session, common));
  for (size_t i = plan.end; i < chain.directions.size(); ++i) {
    if (chain.directions[i].emits_code)
      refuse("--emit needs the shapes, but that of {} depends on its values.",
             chain.graph.names[chain.graph.stages[plan.end - 1].results[0]]);
  }
  std::string text;
  for (const Task& task : plan.tasks) text += task.problem->listing;
  if (common.json && common.outputs.empty()) {
    Json report = start_report(chain.graph.stages.back().declaration->name);
    report["result"] = {{"code", text}};
    return print_report(session, report);
  }
  io::OutputFile file(path, session.job);
  file.append(text);
  file.commit();
}

}  // namespace gpukit
