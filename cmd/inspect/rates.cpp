#include "cmd/inspect/rates.hpp"

#include <nlohmann/json.hpp>

#include "lib/io/charts/curves.hpp"

namespace gpukit {
namespace {

std::string cell(const Json& value) {
  if (value.is_number_float()) return fmt::format("{:.6g}", value.get<double>());
  return value.is_null() ? "" : value.is_string() ? value.get<std::string>() : value.dump();
}

std::string cards_of(const Json& row) {
  return row["gpu"].is_null() ? "all" : cell(row["gpu"]) + (row["peer"].is_null() ? "" : " to " + cell(row["peer"]));
}

}  // namespace

std::string rate_heading() {
  return "\nGPU     direction  memory         size      GB/s   lowest to highest  of peak\n";
}

std::string rate_line(const Json& row) {
  const Json& share = row["share_of_peak"];
  return fmt::format("{:<8}{:<11}{:<9}{:>10}{:>10.1f}{:>9.1f} to {:<7.1f}{:>9}{}\n", cards_of(row),
                     cell(row["direction"]), cell(row["memory"]), describe_bytes(row["bytes"]),
                     row["gb_per_s"].get<double>(), row["lowest"].get<double>(), row["highest"].get<double>(),
                     share.is_null() ? "unknown" : fmt::format("{:.0f}%", 100 * share.get<double>()),
                     row["reason"].is_null() ? "" : "  " + cell(row["reason"]));
}

std::string peer_matrix(const Json& rows) {
  std::map<int, std::map<int, double>> rates;
  for (const Json& row : rows) {
    if (!row["peer"].is_null()) rates[row["gpu"]][row["peer"]] = row["gb_per_s"];
  }
  if (rates.empty()) return "";
  std::string text = "\nGB/s from \\ to";
  for (const auto& [to, unused] : rates) text += fmt::format("{:>9}", to);
  for (const auto& [from, line] : rates) {
    text += fmt::format("\n{:>14}", from);
    for (const auto& [to, unused] : rates)
      text += fmt::format("{:>9}", line.contains(to) ? fmt::format("{:.1f}", line.at(to)) : "-");
  }
  return text + "\n";
}

std::string rates_csv(const Json& rows) {
  std::string text;
  for (const Json& row : rows) {
    std::vector<std::string> names;
    std::vector<std::string> cells;
    for (const auto& [name, value] : row.items()) names.push_back(name), cells.push_back(cell(value));
    text += (text.empty() ? csv_row(names) : "") + csv_row(cells);
  }
  return text;
}

std::string rates_plot(const Json& rows) {
  std::vector<io::Curve> curves;
  for (const Json& row : rows) {
    const std::string name = fmt::format("{} {}, GPU {}", cell(row["direction"]), cell(row["memory"]), cards_of(row));
    const auto known = std::ranges::find(curves, name, &io::Curve::name);
    (known != curves.end() ? *known : curves.emplace_back(io::Curve{name}))
        .points.push_back({row["bytes"], row["gb_per_s"]});
  }
  const io::Drawing plot = io::line_plot({"Size of a copy", "B", true}, {"Rate", "GB/s", true}, std::move(curves));
  return io::draw_svg({&plot, 1});
}

}  // namespace gpukit
