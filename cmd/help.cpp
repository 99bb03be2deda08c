#include <utility>

#include "cmd/usage.hpp"

namespace gpukit {
namespace {

constexpr size_t kPageWidth = 100;
constexpr size_t kSecondColumn = 26;

// Continues `line` with `text`, going on at `indent` where it gets too long.
std::string wrapped(std::string line, std::string_view text, size_t indent) {
  std::string result;
  for (const std::string_view word : split(text, " ")) {
    if (line.size() > indent && line.size() + 1 + word.size() > kPageWidth)
      result += std::exchange(line, std::string(indent, ' ')) + "\n";
    line.append(line.size() > indent ? " " : "").append(word);
  }
  return result + line + "\n";
}

}  // namespace

std::string help_row(const std::string& name, std::string_view text) {
  const std::string first = "  " + name;
  if (first.size() + 2 > kSecondColumn)
    return first + "\n" + wrapped(std::string(kSecondColumn, ' '), text, kSecondColumn);
  return wrapped(fmt::format("{:<{}}", first, kSecondColumn), text, kSecondColumn);
}

std::string help_of(const Usage& usage) {
  std::string text =
      fmt::format("Usage: gpukit {} {}\n\n{}", usage.name, usage.arguments, wrapped("", usage.summary, 0));
  for (const auto& [heading, options] : usage.groups) {
    if (!options.list().empty()) text += "\n" + heading + ":\n";
    for (const Option& option : options.list()) {
      text += help_row(std::string(trim(option.name + " " + option.placeholder)),
                       option.help + (option.required ? " Required." : ""));
    }
  }
  if (usage.variants.size() > 1) {
    text += "\nVariants:\n";
    for (const Variant& variant : usage.variants)
      text += help_row(std::string(variant.name), fmt::format("{}: {}", name_of(variant.backend), variant.summary));
  }
  text += "\nExamples:\n";
  for (const std::string_view example : usage.examples) text += fmt::format("  gpukit {}\n", example);
  return text;
}

}  // namespace gpukit
