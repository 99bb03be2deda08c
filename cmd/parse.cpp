// The one user of CLI11.
#include <CLI/CLI.hpp>

#include "cmd/usage.hpp"

namespace gpukit {
namespace {

void bind(CLI::App& app, const Option& option) {
  const auto set = [&option](const std::string& text) {
    try {
      option.set(text);
    } catch (const Error& error) {
      refuse("{}: {}.", option.name.substr(option.name.find(',') + 1), error.what());
    }
  };
  CLI::Option* const bound = option.placeholder.empty() ? app.add_flag_callback(option.name, [set] { set(""); })
                                                        : app.add_option_function<std::string>(option.name, set);
  bound->required(option.required)->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
}

}  // namespace

Words parse_words(const Usage& usage, const Words& words) {
  CLI::App app;
  for (const auto& [heading, options] : usage.groups) {
    for (const Option& option : options.list()) bind(app, option);
  }
  // Taken as extras, since CLI11 would split a positional name such as [a,b] into a list.
  app.allow_extras();
  try {
    app.parse(Words(words.rbegin(), words.rend()));
  } catch (const CLI::CallForHelp&) {
    throw HelpText{help_of(usage)};
  } catch (const CLI::ParseError& error) {
    refuse("{}. See gpukit {} --help.", error.what(), usage.name);
  }
  Words rest;
  bool literal = false;
  for (const std::string& word : app.remaining()) {
    if (!literal && word == "--") {
      literal = true;
    } else if (!literal && word.size() > 1 && word[0] == '-') {
      refuse("there is no option {}. See gpukit {} --help; for a file of that name, write ./{}.", word, usage.name,
             word);
    } else {
      rest.push_back(word);
    }
  }
  return rest;
}

}  // namespace gpukit
