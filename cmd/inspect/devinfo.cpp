#include <algorithm>
#include <nlohmann/json.hpp>
#include <thread>

#include "cmd/inspect/subjects.hpp"
#include "cmd/reports.hpp"
#include "cmd/usage.hpp"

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

// The fields keep their names, since --query takes those. A field is in the first group that has a part of its name.
std::string device_page(Facts facts) {
  const std::array<std::pair<const char*, std::vector<std::string_view>>, 6> groups{
      {{"Identity", {"index", "name", "uuid", "compute_capability", "driver", "runtime", "compute_mode", "mig"}},
       {"Peak rates, without tensor cores", {"peak_"}},
       {"Memory", {"total_memory", "free_memory", "memory_clock", "memory_bus", "l2_", "ecc_"}},
       {"Link", {"pci", "numa", "peer", "copy_engines"}},
       {"Processors",
        {"multiprocessors", "cores", "clock", "ratio", "warp", "threads", "registers", "shared", "block", "grid"}},
       {"Limits and features", {""}}}};
  std::string page = fmt::format("GPU {:g}: {}\n", number_in(facts, "index"), text_in(facts, "name"));
  for (const auto& [title, parts] : groups) {
    page += fmt::format("\n{}\n", title);
    for (auto& [name, fact] : facts) {
      if (name.empty() ||
          std::ranges::none_of(parts, [&, key = name](auto part) { return key.find(part) != std::string::npos; }))
        continue;
      const double bytes = name.ends_with("_bytes") ? number_in(facts, name) : 0;
      page +=
          fmt::format("  {:<40}{}{}\n", name, to_text(fact), bytes >= 1024 ? " (" + describe_bytes(bytes) + ")" : "");
      name.clear();
    }
  }
  return page;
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
  options.text("--query", "FIELD,...", query, "Give only these fields, as one line of CSV for each GPU.");
  options.flag("--json", json, "Give one JSON report.");
  if (const Words rest = parse_words(usage, words); !rest.empty())
    refuse("this command takes no input, but was given {}.", rest[0]);

  Platform& platform = session.runtime.platform();
  const std::jthread early([&] { platform.preload(Library::kNvml); });  // it takes about as long as CUDA to start
  const int first = platform.find_device(device);
  const int end = device.empty() ? platform.device_count() : first + 1;
  Json report = start_report("devinfo");
  std::vector<std::string> pages;
  for (int index = first; index < end; ++index) {
    Facts facts = facts_of(platform, index);
    if (!query.empty()) facts = only(facts, query);
    report["devices"].push_back(to_json(facts));
    pages.push_back(query.empty() ? device_page(facts) : query_line(facts));
  }
  if (json) return print_report(session, report);
  session.console.print(join(pages, query.empty() ? "\n" : ""));
}

}  // namespace

const Command kDevinfo{
    "devinfo", "Describe each GPU: the fields of deviceQuery, its link, its free memory and its peak rates.", devinfo};

}  // namespace gpukit
