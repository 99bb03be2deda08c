// A command's words and options, from which both its parser and its help are made.
#pragma once

#include "cmd/session.hpp"

namespace gpukit {

struct Usage {
  std::string name;
  std::string arguments;  // as the first line of the help shows them
  std::string summary;
  std::vector<std::pair<std::string, Options>> groups;  // by heading
  std::vector<Variant> variants;
  std::vector<std::string_view> examples;
  bool text_first = false;  // its words may begin with a dash

  Options& add_group(std::string heading) { return groups.emplace_back(std::move(heading), Options()).second; }
};

// Thrown for --help, since that too ends the command.
struct HelpText {
  std::string text;
};

// Sets the options, and returns the remaining words.
Words parse_words(const Usage& usage, const Words& words);

std::string version_text();
std::string help_of(const Usage& usage);

// A name in the first column, and its text wrapped in the second.
std::string help_row(const std::string& name, std::string_view text);

}  // namespace gpukit
