#include "lib/api/named_graph.hpp"

#include "lib/io/location.hpp"

namespace gpukit::api {
namespace {

void require_supported(const Binding& binding, const Declaration& declaration) {
  const size_t most = declaration.inputs.size();
  const size_t count = binding.inputs.size();
  if (declaration.words.empty() && (count > most || count + declaration.optional_inputs < most))
    refuse("{} takes {}{}, but has {}.", declaration.name, declaration.optional_inputs > 0 ? "at most " : "",
           counted(most, "input"), count);
  const Directions& directions = binding.directions;
  if (!directions.history.empty() || directions.emits_code || directions.frames)
    refuse("only the command line writes a history, code or frames. Leave that option of {} out.", declaration.name);
  if (directions.only_resolves)
    refuse("--check is for the command line. Leave that option of {} out.", declaration.name);
}

}  // namespace

void RunRecord::note(const std::string& message) {
  static std::mutex mutex;  // notes are few
  const std::scoped_lock lock(mutex);
  if (std::ranges::count(notes, message) == 0) notes.push_back(message);
}

NamedGraph::NamedGraph() : job_{.environment = read_environment()}, options_(job_) {
  constexpr Index kJobsInAProgram = 16;  // a guess: enough that starting a GPU or opening a library pays
  options_.settings.jobs = kJobsInAProgram;
  options_.settings.scratch_folder = options_.output_settings.scratch_folder =
      job_.setting("TMPDIR").empty() ? "/var/tmp" : job_.setting("TMPDIR");
}

NamedGraph::~NamedGraph() { cancel(); }

void NamedGraph::require_idle() const {
  if (!is_of_this_process()) refuse("this graph was made before the process forked. Make it anew.");
  if (running_.valid()) refuse("the graph is running. Wait for it or cancel it first.");
}

void NamedGraph::forget_plan() {
  require_idle();
  planned_ = false;
  runner_.reset();
}

void NamedGraph::set(const GivenOption& setting) {
  forget_plan();
  if (quota_ && setting.name.ends_with("memory-limit")) refuse("{} must be set before the first array.", setting.name);
  set_job_option(options_, setting);
}

NamedGraph::Input& NamedGraph::input_named(const std::string& name) {
  require_idle();
  planned_ = false;
  const auto known = values_.find(name);
  if (known == values_.end()) {
    require_new_name(name);
    forget_plan();
    return inputs_.emplace_back(Input{values_[name] = graph_.add_value(name)});
  }
  const auto input = std::ranges::find(inputs_, known->second, &Input::value);
  if (input == inputs_.end()) refuse("{} is a result, so it cannot be given values.", name);
  if (options_.settings.keeps_factors && input == inputs_.begin()) forget_plan();
  return *input = {input->value};
}

void NamedGraph::give_values(Input& input, Array array) {
  const io::InputSettings& given = options_.input_settings;
  if (!given.dims.empty() || !given.spacing.empty()) array.spec = io::with_axes_given(array.spec, given);
  input.card = array.card;
  input.operand = std::make_shared<Operand>(graph_.names[input.value], std::make_shared<Array>(std::move(array)));
}

void NamedGraph::set_array(const std::string& name, const DLTensor& tensor, StreamHandle stream) {
  Input& input = input_named(name);
  const CallersArray array(tensor, card_for(tensor, name, stream), name);
  ObjectPool<Stream>::Lease copying;
  give_values(input, array.read(place_of(array.is_plain(false) ? nullptr : array.card(), copying)));
  input.extent = array.extent();
}

void NamedGraph::set_sparse(const std::string& name, const gpukit_sparse& matrix) {
  give_values(input_named(name), view_of_sparse(matrix, name, workers()));
}

void NamedGraph::set_file(const std::string& name, const std::string& path) { input_named(name).path = path; }

ValueId NamedGraph::value_or_file(const std::string& word) {
  if (word == kPrevious || word.empty()) refuse("'{}' is neither the name of an array nor a file.", word);
  if (!values_.contains(word)) inputs_.push_back({values_[word] = graph_.add_value(word), word});
  return values_.at(word);
}

void NamedGraph::add_stage(const std::string& name, const std::string& operation, std::vector<std::string> words,
                           const std::vector<GivenOption>& options) {
  forget_plan();
  require_new_name(name);
  Stage stage = make_stage(operation, options);
  const Declaration& declaration = *stage.declaration;
  Surroundings around;
  for (const auto& [known, value] : values_) around.names.push_back(known);
  const Binding binding = stage.operation->bind(std::move(words), around);
  require_supported(binding, declaration);
  stage.operation->resolve({[&](const std::string& path) { return io::read_location(path, job_); },
                            [&](const std::string& path) { return job_.locate(path); },
                            options_.settings.cache_folder});
  for (const std::string& input : binding.inputs) stage.inputs.push_back(value_or_file(input));
  for (const std::string& input : binding.option_arrays) stage.option_arrays.push_back(value_or_file(input));

  std::vector<std::string> parts(declaration.results.begin(), declaration.results.end());
  while (parts.size() <= binding.unnamed_results) parts.push_back(std::to_string(parts.size()));
  parts.insert(parts.end(), binding.extra_results.begin(), binding.extra_results.end());
  for (const std::string& part : parts) {
    const std::string full = name + "." + part;
    values_[full] = stage.results.emplace_back(graph_.add_value(stage.results.empty() ? name : full));
  }
  values_[name] = stage.results[0];
  graph_.stages.push_back(std::move(stage));
  directions_.push_back(binding.directions);
}

// What a plain stage passes on is read, not computed, so its columns' names are part of it.
const gpukit_result& NamedGraph::add_output(const std::string& name, const std::string& path) {
  forget_plan();
  std::vector<std::string> results;
  for (const auto& [known, value] : values_) {
    if (std::ranges::count(inputs_, value, &Input::value) == 0) results.push_back(known);
  }
  if (std::ranges::count(results, name) == 0)
    refuse("no result is named '{}'.{}", excerpt(name), suggestion(name, results));
  const ValueId value = values_.at(name);
  const bool only_read = std::ranges::any_of(
      graph_.stages, [&](const Stage& stage) { return stage.declaration->plain && stage.results[0] == value; });
  return wishes_.emplace_back(Wish{value, path, ArrayResult(name, only_read)}).array.description();
}

void NamedGraph::require_new_name(const std::string& name) const {
  if (!is_value_name(name) || name.find('.') != std::string::npos || name == kPrevious)
    refuse("'{}' is not a name, which must be a letter followed by letters, digits or underscores.", excerpt(name));
  if (values_.contains(name)) refuse("{} is taken. Each array and result needs a name of its own.", name);
}

}  // namespace gpukit::api
