#include "cmd/inspect/rates.hpp"

#include <nlohmann/json.hpp>

#include "cmd/plot.hpp"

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
  std::vector<Curve> curves;
  std::vector<double> sizes;
  std::vector<double> rates;
  for (const Json& row : rows) {
    const std::string name = fmt::format("{} {}, GPU {}", cell(row["direction"]), cell(row["memory"]), cards_of(row));
    const auto known = std::ranges::find(curves, name, &Curve::name);
    sizes.push_back(std::log2(row["bytes"].get<double>()));
    rates.push_back(std::log10(row["gb_per_s"].get<double>()));
    (known != curves.end() ? *known : curves.emplace_back(Curve{name})).points.emplace_back(sizes.back(), rates.back());
  }
  PlotAxis across{"Size of a copy", std::floor(std::ranges::min(sizes))};
  across.high = std::max(across.low + 1, std::ranges::max(sizes));
  const int step = across.high - across.low > 12 ? 4 : 2;
  for (auto power = static_cast<int>(across.low); power <= static_cast<int>(across.high); power += step)
    across.ticks.emplace_back(power, describe_bytes(std::exp2(power)));
  return plot(across, decade_axis("GB/s", std::ranges::min(rates), std::ranges::max(rates)), curves);
}

}  // namespace gpukit
