#include <algorithm>

#include "cmd/reports.hpp"
#include "cmd/usage.hpp"
#include "lib/cuda/platform.hpp"
#include "lib/inspect/peaks.hpp"

namespace gpukit {
namespace {

Facts only(const Facts& facts, const std::string& query) {
  Facts chosen;
  for (const std::string_view field : split(query, ",")) {
    const auto found = std::ranges::find(facts, field, &Facts::value_type::first);
    if (found == facts.end()) refuse("there is no field '{}'. gpukit devinfo shows their names.", field);
    chosen.push_back(*found);
  }
  return chosen;
}

std::string query_line(const Facts& facts) {
  std::vector<std::string> cells;
  for (const auto& [name, fact] : facts) cells.push_back(to_text(fact));
  return csv_row(cells);
}

void devinfo(Session& session, const Words& words) {
  std::string device;
  std::string query;
  bool json = false;
  Usage usage{.name = "devinfo",
              .arguments = "[OPTIONS]",
              .summary = std::string(kDevinfo.summary),
              .examples = {"devinfo", "devinfo --query name,compute_capability"}};
  Options& options = usage.add_group("Options");
  options.text("--device", "D", device, "One GPU, by CUDA index, UUID or PCI bus id. Default: all.");
  options.text("--query", "FIELD,...", query, "Only these fields, as one line of CSV a GPU.");
  options.flag("--json", json, "Give one JSON report.");
  if (const Words rest = parse_words(usage, words); !rest.empty())
    refuse("it takes no input, but was given {}.", rest[0]);

  Platform& platform = session.runtime.platform();
  const int first = platform.find_device(device);
  const int end = device.empty() ? platform.device_count() : first + 1;
  Json report = start_report("devinfo");
  std::vector<std::string> pages;
  for (int index = first; index < end; ++index) {
    Facts facts = with_peaks(cuda::query_device(index));
    if (!query.empty()) facts = only(facts, query);
    report["devices"].push_back(to_json(facts));
    pages.push_back(query.empty() ? to_text(facts) : query_line(facts));
  }
  if (json) return print_report(session, report);
  session.console.print(join(pages, query.empty() ? "\n" : ""));
}

}  // namespace

const Command kDevinfo{"devinfo", "Describe each GPU: the fields of deviceQuery, and its peak rates.", devinfo};

}  // namespace gpukit
