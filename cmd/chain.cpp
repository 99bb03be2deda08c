#include "cmd/chain.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "cmd/destinations.hpp"
#include "cmd/folders.hpp"
#include "lib/engine/stage_errors.hpp"
#include "lib/engine/uses.hpp"
#include "lib/io/location.hpp"
#include "lib/io/sources.hpp"

namespace gpukit {
namespace {

using Previous = Surroundings::Previous;

// The driver prints for a kernel on the process's standard output, so that has to become standard error.
void divert_printing(Job& job) {
  job.output = fcntl(job.output, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  if (job.output < 0 || dup2(job.errors, STDOUT_FILENO) < 0)
    fail(ErrorKind::kFile, "cannot set standard output aside: {}.", system_message());
}

std::string parse_name(const std::string& text) {
  if (!is_value_name(text) || text.find('.') != std::string::npos || text == kPrevious)
    refuse("'{}' is not a name, which must be a letter followed by letters, digits or underscores", excerpt(text));
  return text;
}

Usage usage_of(Stage& stage, std::string& name, CommonOptions& common) {
  const Declaration& declaration = *stage.declaration;
  Usage usage{.name = std::string(declaration.name),
              .summary = std::string(declaration.summary),
              .variants = declaration.variants,
              .examples = declaration.examples,
              .text_first = declaration.hints.text_first};
  Options& own = usage.add_group("Options");
  stage.operation->declare(own);
  for (const Option& option : own.list()) usage.arguments += option.name[0] == '-' ? "" : option.name + " ";
  if (!declaration.words.empty()) usage.arguments = fmt::format("{} ", declaration.words);
  for (size_t i = 0; declaration.words.empty() && i < declaration.inputs.size(); ++i) {
    const bool optional = i + declaration.optional_inputs >= declaration.inputs.size();
    usage.arguments +=
        optional ? fmt::format("[{}] ", declaration.inputs[i]) : fmt::format("{} ", declaration.inputs[i]);
  }
  usage.arguments += declaration.hints.reports_only ? "[OPTIONS]" : "[OPTIONS] [then COMMAND [OPTIONS]]... [-o OUTPUT]";

  if (!declaration.hints.reports_only) {
    own.value("--as", "NAME", name, parse_name, "Name the result, for later stages and for -o NAME=FILE.");
    declare_dtype(own, stage);
  }
  if (!declaration.plain) {
    Choices<const Variant*> variants;
    for (const Variant& variant : declaration.variants) variants.emplace_back(variant.name, &variant);
    own.value(
        "--variant", "NAME", stage.variant,
        [variants](const std::string& text) { return parse_choice(variants, text); },
        "Run this implementation, one of those listed under Variants. Default: the quickest.");
  }
  if (declaration.hints.takes_devices) {
    own.add("--devices", "0,1|all", "Split the work over these GPUs.",
            [&settings = common.settings](const std::string& text) {
              const auto selectors = split(text, ",");
              if (text != "all") settings.device = selectors[0];
              settings.more_devices.assign(selectors.begin() + (text == "all" ? 0 : 1), selectors.end());
            });
  }
  if (!declaration.inputs.empty()) common.declare_input(usage.add_group("Input"));
  common.declare_output(usage.add_group("Output"));
  common.declare(usage.add_group("General options"));
  return usage;
}

// lr=0.1.npy gives the name lr to the file 0.1.npy, which is surely not meant if only the whole word is a file.
void require_no_file_taken_for_a_name(const Words& given, const Words& inputs, const Job& job) {
  const auto exists = [&](const std::string& word) {
    return access(job.locate(io::split_part(word, job).first).c_str(), F_OK) == 0;
  };
  for (const std::string& word : given) {
    const std::string value = word.substr(word.find('=') + 1);
    if (value != word && std::ranges::count(inputs, value) > 0 && exists(word) && !exists(value))
      refuse("{0} reads as NAME=FILE. For the file of that name, write ./{0}", word);
  }
}

// Puts the previous result in its place if it is due, and counts the inputs.
void settle_inputs(Binding& binding, const Declaration& declaration, Previous previous, bool first_of_batch) {
  Words& inputs = binding.inputs;
  const bool marked = std::ranges::count(inputs, kPrevious) + std::ranges::count(binding.option_arrays, kPrevious) > 0;
  if (previous == Previous::kNone && marked)
    refuse("_ stands for the previous result, but {} comes first. For a file of that name, write ./_.",
           declaration.name);
  if (previous == Previous::kPassed && declaration.inputs.empty())
    refuse("{} takes no input, so it can only start a chain, or follow a stage that has --as.", declaration.name);
  const size_t most = declaration.inputs.size();
  const bool lacks_one = inputs.size() + declaration.optional_inputs < most;
  const bool placed = marked || (first_of_batch && std::ranges::count(inputs, kBatchInput) > 0);
  if (!placed && (previous == Previous::kPassed || (previous == Previous::kOffered && lacks_one)))
    inputs.emplace(inputs.begin(), kPrevious);
  if (declaration.words.empty() && (inputs.size() > most || inputs.size() + declaration.optional_inputs < most)) {
    refuse("{} takes {}{}, but has {}{}{}. See gpukit {} --help.", declaration.name,
           declaration.optional_inputs > 0 ? "at most " : "", counted(most, "input"), inputs.size(),
           inputs.empty() ? "" : ": ", join(inputs, ", "), declaration.name);
  }
}

// Empty if the command has none. The array whose values it needs early is then one of its inputs, and is read as that.
std::string help_of_array_option(const Usage& usage) {
  const std::vector<Option>& own = usage.groups[0].second.list();
  const auto option = std::ranges::find(own, OptionType::kArray, &Option::type);
  return option == own.end() ? "" : option->name + ": " + option->help;
}

// The axes of a stack of such files. The new one is taken to come first.
Spec stack_of(const Spec& file) {
  Spec stack{file.dtype, file.shape};
  stack.shape.insert(stack.shape.begin(), 1);
  if (!file.metadata.dims.empty()) stack.metadata.dims = kUnnamedAxis + file.metadata.dims;
  return stack;
}

// --dims and --spacing apply to the files, and the stacks of files, that they fit. One that fits none may be a mistake.
void note_unused_axes(const io::InputSettings& given, const Graph& graph, const Operands& files, Log& log) {
  if (given.dims.empty() && given.spacing.empty()) return;
  std::vector<Spec> specs;
  for (const auto& file : files) {
    if (file) specs.push_back(file->spec());
  }
  for (const Stage& stage : graph.stages) {
    if (stacks_files(stage, graph))
      specs.push_back(io::with_axes_given(stack_of(files[stage.inputs[0]]->spec()), given));
  }
  const auto none = [&](auto fits) { return std::ranges::none_of(specs, fits); };
  if (!given.dims.empty() && none([&](const Spec& spec) { return spec.rank() == given.dims.size(); }))
    log.note(fmt::format("--dims {} is for {}, but no input file has that number, so it is ignored.", given.dims,
                         counted(given.dims.size(), "axis", "axes")));
  if (!given.spacing.empty() &&
      none([&](const Spec& spec) { return spatial_axes(spec).size() == given.spacing.size(); }))
    log.note(fmt::format("--spacing is for {}, but no input file has that number, so it is ignored.",
                         counted(given.spacing.size(), "spatial axis", "spatial axes")));
}

class ChainReader {
 public:
  ChainReader(Session& session, CommonOptions& common, const Words& commands, bool in_batch)
      : session_(session), common_(common), commands_(commands), outputs_of_batch_(common.outputs.size()) {
    if (!in_batch) return;
    previous_ = value_of(std::string(kBatchInput), "");
    around_.previous = Previous::kPassed;
  }

  void add_stage(const std::string& command, const Words& words) {
    Stage stage{&find_declaration(session_.catalogue, command)};
    const Declaration& declaration = *stage.declaration;
    stage.operation = declaration.make();
    stage.takes_other_cards = declaration.hints.takes_devices;
    std::string name;
    const Usage usage = usage_of(stage, name, common_);
    const size_t earlier_outputs = common_.outputs.size();
    const Words given = parse_words(usage, words);
    if (!chain_.graph.stages.empty()) outputs_before_last_ = earlier_outputs;
    Binding binding = stage.operation->bind(given, around_);
    require_no_file_taken_for_a_name(given, binding.inputs, session_.job);
    std::vector<Stage>& stages = chain_.graph.stages;
    settle_inputs(binding, declaration, around_.previous, stages.empty() && previous_);
    if (!stages.empty() && stages.back().declaration->hints.reports_only)
      refuse("{} has no result to pass on, so it must come last.", stages.back().declaration->name);
    if (!stages.empty() && results_.back().inseparable)
      refuse("{} has no single result to pass on, so it must come last.", stages.back().declaration->name);
    for (const std::string& word : binding.inputs) {
      const bool may_be_folder = declaration.words == "A..." && word != kPrevious && !chain_.names.contains(word);
      for (const std::string& one : may_be_folder ? files_meant_by(word, session_.job) : Words{word})
        stage.inputs.push_back(value_of(one, ""));
    }
    for (const std::string& word : binding.option_arrays)
      stage.option_arrays.push_back(value_of(word, help_of_array_option(usage)));
    add_results(stage, name, binding);
    chain_.directions.push_back(binding.directions);
    stages.push_back(std::move(stage));
  }

  Chain finish() {
    // Alone, -o may stand anywhere. Among several, one that stands early would seem to take its own stage's result.
    for (size_t i = 0; common_.outputs.size() > 1 && i < outputs_before_last_; ++i) {
      const std::string& word = common_.outputs[i];
      if (i < outputs_of_batch_ || chain_.names.contains(word.substr(0, word.find('=')))) continue;
      refuse(
          "-o {0} takes the last stage's result, but is written before that stage. Move it to the end. For an earlier "
          "result, write --as NAME and -o NAME={0}",
          word);
    }
    common_.settle(chain_.graph);
    chain_.destinations = choose_destinations(chain_, results_, common_, session_.job);
    for (size_t i = 0; i < results_.size(); ++i) require_used(chain_.graph.stages[i], results_[i].given_name);
    return std::move(chain_);
  }

 private:
  ValueId value_of(const std::string& word, const std::string& option) {
    if (word == kPrevious) return previous_.value();
    if (const auto named = chain_.names.find(word); named != chain_.names.end()) return named->second;
    for (const Chain::File& file : chain_.files) {
      if (file.word == word && file.use.option.empty() == option.empty()) return file.value;
    }
    return chain_.files.emplace_back(Chain::File{word, chain_.graph.add_value(word), {option}}).value;
  }

  // After --as f, the main result is f and the others f.u and so on. Without it, they go by their own names.
  void add_results(Stage& stage, const std::string& name, const Binding& binding) {
    const Declaration& declaration = *stage.declaration;
    if (std::ranges::count(results_, name, &StageResults::given_name) > 0 && !name.empty())
      refuse("--as {} is given twice. Each result needs a name of its own.", name);
    results_.push_back({name, binding.unnamed_results > 0});
    Words own_names(declaration.results.begin(), declaration.results.end());
    own_names.resize(std::max(own_names.size(), binding.unnamed_results + 1));
    own_names.insert(own_names.end(), binding.extra_results.begin(), binding.extra_results.end());
    const std::string maker = std::ranges::count(commands_, declaration.name) > 1
                                  ? stage_title(chain_.graph.stages.size(), declaration.name)
                                  : std::string(declaration.name);
    for (size_t i = 0; i < own_names.size(); ++i) {
      const std::string& own = own_names[i];
      const ValueId value = stage.results.emplace_back(chain_.graph.add_value(
          i == 0 && !name.empty() ? name : fmt::format("the result {}of {}", own.empty() ? "" : own + " ", maker)));
      if (!own.empty()) add_name(name.empty() ? own : name + "." + own, value);
    }
    if (!name.empty()) add_name(name, stage.results[0]);
    previous_ = stage.results[0];
    around_.previous = name.empty() ? Previous::kPassed : Previous::kOffered;
  }

  void add_name(const std::string& name, ValueId value) {
    chain_.names[name] = value;
    around_.names.push_back(name);
  }

  void require_used(const Stage& stage, const std::string& name) const {
    const auto is_used = [&](ValueId value) {
      return is_read(value, chain_.graph) ||
             std::ranges::any_of(chain_.destinations, [&](const Chain::Destination& one) {
               return std::ranges::count(one.values, value) > 0;
             });
    };
    if (!name.empty() && std::ranges::none_of(stage.results, is_used))
      refuse("nothing uses the result that is named {0}. Give it to a later stage, or write it with -o {0}=FILE.",
             name);
  }

  Session& session_;
  CommonOptions& common_;
  const Words& commands_;           // of all stages
  size_t outputs_of_batch_;         // those given before the --
  size_t outputs_before_last_ = 0;  // those given before the last stage
  Chain chain_;
  std::vector<StageResults> results_;
  Surroundings around_;
  std::optional<ValueId> previous_;
};

}  // namespace

Chain parse_chain(Session& session, const Words& words, CommonOptions& common, bool in_batch) {
  Words commands;
  std::vector<Words> arguments;
  for (auto begin = words.begin();; ++begin) {
    const auto end = std::find(begin, words.end(), "then");
    if (begin == end)
      refuse("a command must {} 'then'. For a file of that name, write ./then.",
             commands.empty() ? "come before" : "follow");
    commands.push_back(*begin);
    arguments.emplace_back(begin + 1, end);
    if (end == words.end()) break;
    begin = end;
  }
  if (!in_batch && commands.size() > 1) session.console.set_chain(commands);
  ChainReader reader(session, common, commands, in_batch);
  for (size_t i = 0; i < commands.size(); ++i)
    within_stage(i, commands.size(), commands[i], [&] { reader.add_stage(commands[i], arguments[i]); });
  Job& job = session.job;
  const auto is_standard_output = [&](const std::string& word) {
    return job.stream_named(word) == job.output || job.stream_named(word.substr(word.find('=') + 1)) == job.output;
  };
  const bool output_taken = std::ranges::any_of(common.outputs, is_standard_output);
  common.apply(session, output_taken);
  Chain chain = reader.finish();
  for (Chain::File& file : chain.files)
    file.use.least_scale = least_scale_of(file.value, chain.graph, chain.directions);
  common.settings.scratch_folder = common.output_settings.scratch_folder = scratch_folder_for(chain, job);
  for (Chain::Destination& destination : chain.destinations)
    destination.settings.scratch_folder = common.settings.scratch_folder;

  // No input is named so, and so none can be overwritten by a --trace whose own name was forgotten.
  if (!common.trace.empty() && !common.trace.ends_with(".json") && !job.stream_named(common.trace))
    refuse("--trace writes JSON, so the name must end in .json, which {} does not.", common.trace);
  if ((common.json || output_taken) && std::ranges::any_of(chain.graph.stages, [](const Stage& stage) {
        return stage.declaration->hints.runs_user_code;
      }))
    divert_printing(job);
  const auto read_text = [&](const std::string& path) {
    chain.texts.push_back({path, path.ends_with(".png") ? "" : "its text"});
    return io::read_location(path, job);
  };
  const Loader loader{read_text, [&](const std::string& path) { return job.locate(path); },
                      common.settings.cache_folder};
  for (size_t i = 0; i < commands.size(); ++i)
    within_stage(i, commands.size(), commands[i], [&] { chain.graph.stages[i].operation->resolve(loader); });
  return chain;
}

Operands open_files(Session& session, const Chain& chain, const CommonOptions& common, Log& log,
                    std::vector<FileRead>& read, const std::function<bool(const Chain::File&)>& skips) {
  Operands operands(chain.graph.names.size());
  for (const Chain::File& file : chain.files) {
    try {
      if (!skips || !skips(file)) operands[file.value] = common.open(session, file.word, file.use, log, read);
    } catch (const Error& error) {
      if (file.use.option.empty() || error.kind() != ErrorKind::kFile) throw;
      fail(ErrorKind::kFile, "{} {}", error.what(), file.use.option);
    }
  }
  if (!skips) note_unused_axes(common.input_settings, chain.graph, operands, log);
  return operands;
}

}  // namespace gpukit
