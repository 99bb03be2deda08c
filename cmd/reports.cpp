#include "cmd/reports.hpp"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

namespace gpukit {
Facts facts_from(const Json& json) {
  Facts facts;
  for (const auto& [name, value] : json.items()) {
    Fact& fact = facts.emplace_back(name, Fact()).second;
    if (value.is_boolean()) fact = value.get<bool>();
    if (value.is_number_integer()) fact = value.get<Index>();
    if (value.is_number_float()) fact = value.get<double>();
    if (value.is_string()) fact = value.get<std::string>();
    if (!value.is_array()) continue;
    if (value.empty() || value[0].is_number()) {
      fact = value.get<std::vector<Index>>();
    } else {
      std::ranges::transform(value, std::back_inserter(fact.emplace<Records>().list), facts_from);
    }
  }
  return facts;
}

void print_report(Session& session, const Json& json) {
  session.reported = true;
  if (session.report_aside) {
    session.console.print_aside(json_line(json));
  } else {
    session.console.print(json_line(json));
  }
}

std::string to_text(const Fact& fact) {
  return std::visit(
      []<class T>(const T& value) -> std::string {
        if constexpr (std::is_same_v<T, std::monostate>) {
          return "unknown";
        } else if constexpr (std::is_same_v<T, std::vector<Index>>) {
          return value.empty() ? "none" : describe_extents(value);
        } else if constexpr (std::is_same_v<T, std::vector<double>>) {
          return fmt::format("{}{:+}j", value.at(0), value.at(1));
        } else if constexpr (std::is_same_v<T, std::vector<std::string>>) {
          return printable(join(value, ", "));
        } else if constexpr (std::is_same_v<T, Rows>) {
          return fmt::format("{}", value.values.size() / value.columns.size());
        } else if constexpr (std::is_same_v<T, FactList>) {
          std::vector<std::string> items;
          for (const Fact& item : value.items) items.push_back(item == Fact() ? "-" : printable(to_text(item)));
          return join(items, ", ");
        } else if constexpr (std::is_same_v<T, Records>) {
          return fmt::format("{}", value.list.size());
        } else if constexpr (std::is_same_v<T, FactMap>) {
          return fmt::format("{}", value.entries.size());
        } else {
          return fmt::format("{}", value);
        }
      },
      fact);
}

std::string to_text(const Facts& facts) {
  size_t width = 0;
  for (const auto& [name, fact] : facts) width = std::max(width, name.size());
  std::string text;
  for (const auto& [name, fact] : facts) {
    text += fmt::format("{:<{}}  {}\n", name, width, to_text(fact));
    if (const auto* const map = std::get_if<FactMap>(&fact)) {
      for (const auto& [key, value] : map->entries)
        text += printable(fmt::format("  {} = {}", key, to_text(value))) + "\n";
    }
  }
  return text;
}

std::string to_table(const Records& records) {
  if (records.list.empty()) return {};
  std::vector<std::string> lines(records.list.size() + 1);
  for (const auto& [name, unused] : records.list[0]) {
    const size_t start = std::ranges::max(lines, {}, &std::string::size).size();
    for (size_t i = 0; i < lines.size(); ++i) {
      lines[i].resize(start + 2, ' ');
      lines[i] += i == 0 ? name : printable(to_text(find_fact(records.list[i - 1], name)));
    }
  }
  return join(lines, "\n") + "\n";
}

std::string timing_text(const Report& report) {
  std::string text;
  for (const StageReport& stage : report.stages) {
    text += fmt::format("{}: {}, variant {}{} ({})\n", stage.declaration->name, name_of(stage.variant->backend),
                        stage.variant->name, stage.variant->on_gpu() ? ", on " + report.device : "", stage.reason);
    if (stage.pieces > 1) text += fmt::format("  streamed in {} pieces\n", stage.pieces);
  }
  for (const auto& [name, seconds] : phases_of(report))
    text += fmt::format("  {:<9}{:>11.3f} ms\n", name, 1e3 * seconds);
  return text;
}

std::string csv_row(const std::vector<std::string>& cells) {
  std::vector<std::string> quoted;
  for (const std::string& cell : cells) quoted.push_back(quoted_cell(cell, ','));
  return join(quoted, ",") + "\n";
}

}  // namespace gpukit
