// The one user of CLI11.
#include <CLI/CLI.hpp>
#include <map>

#include "cmd/usage.hpp"

namespace gpukit {
namespace {

constexpr char kShield = '\0';  // no word of a command line has it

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
  bound->required(option.required)
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeLast)
      ->trigger_on_parse(option.repeats);
}

// Each spelling of each option, and whether a value follows it.
std::map<std::string, bool> spellings_of(const Usage& usage) {
  std::map<std::string, bool> spellings{{"-h", false}, {"--help", false}};
  for (const auto& [heading, options] : usage.groups) {
    for (const Option& option : options.list()) {
      for (const std::string_view name : split(option.name, ",")) {
        if (name.starts_with('-')) spellings.emplace(name, !option.placeholder.empty());
      }
    }
  }
  return spellings;
}

// Puts a mark before each word such as -x**2 or -5:, so that it is not taken for an option. A short option with its
// value joined on, as in -oout.npy, can only follow such a text.
Words shield_texts(Words words, const std::map<std::string, bool>& spellings) {
  bool first = true;
  for (size_t i = 0; i < words.size() && words[i] != "--"; ++i) {
    std::string& word = words[i];
    if (const auto known = spellings.find(word); known != spellings.end()) {
      i += known->second ? 1 : 0;
    } else if (!word.starts_with("--")) {
      if (word.size() > 1 && word[0] == '-' && (first || !spellings.contains(word.substr(0, 2))))
        word.insert(0, 1, kShield);
      first = false;
    }
  }
  return words;
}

// Where an option's list of axes may be left out, the next word is that list only if it looks like one.
void imply_values(Words& words, const Option& option) {
  const auto is_axis = [](std::string_view item) {
    return to_index(item) || (item.size() == 1 && lower_case(kAxisLetters).find(lower_case(item)) != std::string::npos);
  };
  for (size_t i = 0; i < words.size() && words[i] != "--"; ++i) {
    const bool followed = i + 1 < words.size() && std::ranges::all_of(split(words[i + 1], ","), is_axis);
    if (words[i] == option.name && !followed) words[i] += "=" + option.implied_value;
  }
}

}  // namespace

Words parse_words(const Usage& usage, const Words& typed) {
  const auto spellings = spellings_of(usage);
  Words words = usage.text_first ? shield_texts(typed, spellings) : typed;
  CLI::App app;
  for (const auto& [heading, options] : usage.groups) {
    for (const Option& option : options.list()) {
      bind(app, option);
      if (!option.implied_value.empty()) imply_values(words, option);
    }
  }
  // Taken as extras, since CLI11 would split a positional name such as [a,b] into a list.
  app.allow_extras();
  std::string missing;
  try {
    app.parse(Words(words.rbegin(), words.rend()));
  } catch (const CLI::CallForHelp&) {
    throw HelpText{help_of(usage)};
  } catch (const CLI::RequiredError& error) {
    missing = error.what();  // it may be among the unknown ones, mistyped
  } catch (const CLI::ParseError& error) {
    refuse("{}. See gpukit {} --help.", error.what(), usage.name);
  }
  Words rest;
  bool literal = false;
  for (const std::string& word : app.remaining()) {
    if (!literal && word == "--") {
      literal = true;
    } else if (!literal && word.size() > 1 && word[0] == '-') {
      Words names;
      for (const auto& [name, takes_value] : spellings) names.push_back(name);
      const std::string near = suggestion(word.substr(0, word.find('=')), names);
      if (!near.empty()) refuse("there is no option {}.{}", word, near);
      const bool takes_files = usage.arguments != "[OPTIONS]";
      refuse("there is no option {}. See gpukit {} --help{}.", word, usage.name,
             takes_files ? "; for a file of that name, write ./" + word : "");
    } else {
      rest.push_back(word.substr(word.starts_with(kShield) ? 1 : 0));
    }
  }
  if (!missing.empty()) refuse("{}. See gpukit {} --help.", missing, usage.name);
  return rest;
}

}  // namespace gpukit
