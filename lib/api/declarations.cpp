#include "lib/api/declarations.hpp"

#include <nlohmann/json.hpp>

#include "lib/api/process.hpp"
#include "lib/front/json_report.hpp"

namespace gpukit::api {
namespace {

std::string bare_name(const Option& option) { return option.name.substr(option.name.find_first_not_of('-')); }

void apply(const GivenOption& given, const Options& options, std::string_view owner) {
  const auto option = std::ranges::find(options.list(), given.name, bare_name);
  if (option == options.list().end()) {
    std::vector<std::string> names;
    std::ranges::transform(options.list(), std::back_inserter(names), bare_name);
    refuse("{} has no option '{}'.{}", owner, excerpt(given.name), suggestion(given.name, names));
  }
  if (!given.value && !option->implied_value.empty()) return option->set(option->implied_value);
  if (given.value.has_value() == option->placeholder.empty())
    refuse("{} {}.", given.name, given.value ? "is a flag, and takes no value" : "needs a value");
  try {
    option->set(given.value.value_or(""));
  } catch (const Error& error) {
    refuse("{}: {}.", given.name, error.what());
  }
}

Options options_of(Stage& stage) {
  const Declaration& declaration = *stage.declaration;
  Options options;
  stage.operation->declare(options);
  declare_dtype(options, stage);
  Choices<const Variant*> variants;
  for (const Variant& variant : declaration.variants) variants.emplace_back(variant.name, &variant);
  if (declaration.plain) return options;
  Option& variant = options.value(
      "--variant", "NAME", stage.variant, [variants](const std::string& text) { return parse_choice(variants, text); },
      "The implementation. Default: the quickest.");
  variant.type = OptionType::kChoice;
  for (const auto& [name, own] : variants) variant.choices.push_back(name);
  return options;
}

Options options_of(JobOptions& job) {
  Options options;
  job.declare(options);
  job.declare_input(options);
  job.declare_output(options);
  options.flag("--keep-factors", job.settings.keeps_factors,
               "The first array stays for all runs, and so does what a solver has made of it.");
  return options;
}

Json json_of(const Options& options) {
  constexpr std::array kTypes{"flag", "integer", "real",  "integers", "reals",
                              "axes", "choice",  "array", "text"};  // by OptionType
  Json list = Json::array();
  for (const Option& option : options.list()) {
    list.push_back({{"name", bare_name(option)},
                    {"type", kTypes.at(static_cast<size_t>(option.type))},
                    {"help", option.help},
                    {"choices", option.choices},
                    {"required", option.required},
                    {"positional", !option.name.starts_with('-')},
                    {"may_stand_alone", option.placeholder.empty() || !option.implied_value.empty()}});
  }
  return list;
}

}  // namespace

Stage make_stage(const std::string& operation, const std::vector<GivenOption>& given) {
  const Declaration& declaration = find_declaration(catalogue(), operation);
  if (declaration.hints.runs_user_code) refuse("{} needs a process of its own. Use the command line.", operation);
  Stage stage{&declaration, declaration.make()};
  const Options options = options_of(stage);
  for (const GivenOption& option : given) apply(option, options, declaration.name);
  for (const Option& option : options.list()) {
    if (option.required && std::ranges::count(given, bare_name(option), &GivenOption::name) == 0)
      refuse("{} needs the option {}.", declaration.name, bare_name(option));
  }
  return stage;
}

// Unlike a chain on the command line, a graph may be given another back end later.
void set_job_option(JobOptions& job, const GivenOption& given) {
  job.backend_given = false;
  apply(given, options_of(job), "a graph");
}

std::string describe_operations() {
  const Job nobody;
  JobOptions job(nobody);
  Json json{{"settings", json_of(options_of(job))}};
  for (const Declaration& declaration : catalogue()) {
    if (declaration.hints.runs_user_code) continue;
    Stage stage{&declaration, declaration.make()};
    json["operations"].push_back({{"name", declaration.name},
                                  {"summary", declaration.summary},
                                  {"inputs", declaration.inputs},
                                  {"optional_inputs", declaration.optional_inputs},
                                  {"words", declaration.words},
                                  {"results", declaration.results},
                                  {"reports_only", declaration.hints.reports_only},
                                  {"options", json_of(options_of(stage))}});
  }
  return json_line(json);
}

}  // namespace gpukit::api
