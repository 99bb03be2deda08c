// The options, method and layout of NVIDIA's bandwidthTest. Scripts skip fixed numbers of its lines, so none may be
// added.
#include <deque>

#include "cmd/inspect/drop_in.hpp"
#include "cmd/inspect/subjects.hpp"
#include "cmd/usage.hpp"

namespace gpukit {
namespace {

struct Route {
  Direction direction;
  std::string_view option;
  std::string_view title;
  std::string_view tag;
};

constexpr std::array kRoutes{Route{Direction::kToDevice, "htod", "Host to Device", "H2D"},
                             Route{Direction::kToHost, "dtoh", "Device to Host", "D2H"},
                             Route{Direction::kWithinDevice, "dtod", "Device to Device", "D2D"}};

struct Settings {
  std::string device = "0";
  bool pinned = true;
  std::string mode = "Quick";
  std::array<Index, 3> range{};  // start, end and increment
  std::array<bool, 3> routes{};
  bool csv = false;
  bool write_combined = false;
  bool host_clock = false;
  bool old_units = false;

  // As in the original, an option has any number of dashes and any case, and unknown ones are passed over.
  explicit Settings(const Words& words) {
    Usage usage{.name = "bandwidthTest",
                .arguments = "[OPTIONS]",
                .summary = std::string(kBandwidthTest.summary),
                .examples = {"bandwidthTest",
                             "bandwidthTest --mode=range --start=1000 --end=9000 --increment=4000 --dtoh --csv"}};
    Options& options = usage.add_group("Options, with = before a value");
    options.text("--device", "N|all", device,
                 "With all, the GPUs are measured in turn and their rates added. Default: 0.");
    options.choice("--memory", pinned, {{"pinned", true}, {"pageable", false}}, "The kind of host memory.");
    options.choice("--mode", mode, {{"quick", "Quick"}, {"range", "Range"}, {"shmoo", "Shmoo"}},
                   "One size, a range, or 81 sizes.");
    for (size_t i = 0; const std::string name : {"start", "end", "increment"})
      options.count("--" + name, range.at(i++), 1, INT32_MAX, fmt::format("The range's {}, in bytes.", name));
    for (size_t i = 0; const Route& route : kRoutes)
      options.flag(fmt::format("--{}", route.option), routes.at(i++),
                   fmt::format("{}. Default: all three.", route.title));
    options.flag("--wc", write_combined, "Pinned memory is write-combined.");
    options.flag("--cputiming", host_clock, "Time by the host's clock.");
    options.flag("--csv", csv, "Give one line of CSV for each measurement.");
    options.flag("--mb", old_units,
                 "Report as NVIDIA's old builds do: MB/s of 2^20 bytes, and sizes in powers of two. "
                 "GPUKIT_BANDWIDTHTEST=mb does the same.");
    for (const std::string& word : words) {
      const size_t equals = std::min(word.find('='), word.size());
      const size_t dashes = std::min(word.find_first_not_of('-'), equals);
      const std::string name = "--" + lower_case(word.substr(dashes, equals - dashes));
      if (name == "--help") throw HelpText{help_of(usage)};
      const auto option = std::ranges::find(options.list(), name, &Option::name);
      if (option != options.list().end())
        given.emplace_back([set = option->set, value = word.substr(std::min(equals + 1, word.size()))] { set(value); });
    }
  }

  [[nodiscard]] std::vector<Index> sizes() const {
    const Index k = old_units ? 1024 : 1000;
    if (mode == "Quick") return {32 * k * k};
    std::vector<Index> list;
    if (mode == "Range") {
      if (std::ranges::count(range, 0) > 0 || range[0] > range[1])
        refuse("range mode needs a start, an end that is not below the start, and an increment.");
      if ((range[1] - range[0]) / range[2] >= 1000000) refuse("the range has more than a million sizes.");
      for (Index size = range[0]; size <= range[1]; size += range[2]) list.push_back(size);
      return list;
    }
    const Index m = k * k;
    Index size = 0;
    for (const auto& [step, limit] : {std::pair{k, 20 * k},
                                      {2 * k, 50 * k},
                                      {10 * k, 100 * k},
                                      {100 * k, m},
                                      {m, 16 * m},
                                      {2 * m, 32 * m},
                                      {4 * m, 64 * m + 1}}) {
      while (size < limit) list.push_back(size += step);
    }
    return list;
  }

  std::vector<std::function<void()>> given;  // each may refuse its value
};

std::string table_of(const Settings& settings, const Route& route, size_t cards,
                     const std::vector<std::pair<Index, double>>& rates) {
  const std::string_view unit = settings.old_units ? "MB/s" : "GB/s";
  const double per_unit = settings.old_units ? 0x1p20 : 1e9;
  const std::string tag = fmt::format("{}{}", route.tag,
                                      route.direction == Direction::kWithinDevice ? ""
                                      : !settings.pinned                          ? "-Paged"
                                      : settings.write_combined                   ? "-Pinned-WriteCombined"
                                                                                  : "-Pinned");
  std::string text;
  for (const auto& [size, gb_per_s] : rates) {
    const double rate = gb_per_s * 1e9 / per_unit;
    text += settings.csv
                ? fmt::format(
                      "bandwidthTest-{}, Bandwidth = {:.1f} {}, Time = {:.5f} s, Size = {} bytes, NumDevsUsed = {}\n",
                      tag, rate, unit, static_cast<double>(size) / 1e9 / gb_per_s, size, cards)
                : fmt::format("   {}\t\t\t{}{:.1f}\n", size, size < 10000 ? "\t" : "", rate);
  }
  if (settings.csv) return text;
  return fmt::format(
      " {} Bandwidth, {} Device(s)\n {} Memory Transfers\n{}   Transfer Size (Bytes)\tBandwidth({})\n{}\n", route.title,
      cards, settings.pinned ? "PINNED" : "PAGEABLE",
      settings.write_combined ? " Write-Combined Memory Writes are Enabled" : "", unit, text);
}

void measure(Session& session, const Settings& settings) {
  Platform& platform = session.runtime.platform();
  const std::vector<Index> sizes = settings.sizes();
  const bool all = settings.device == "all";
  const int first = platform.find_device(all ? "" : settings.device);
  if (all) session.console.print("\n!!!!!Cumulative Bandwidth to be computed from all the devices !!!!!!\n\n");
  session.console.print("Running on...\n\n");
  std::deque<Subject> cards;
  for (int i = first; i < (all ? platform.device_count() : first + 1); ++i)
    session.console.print(
        fmt::format(" Device {}: {}\n", i, text_in(cards.emplace_back(start_subject(session, i)).facts, "name")));
  session.console.print(fmt::format(" {} Mode\n\n", settings.mode));

  const HostMemory memory = !settings.pinned          ? HostMemory::kPageable
                            : settings.write_combined ? HostMemory::kWriteCombined
                                                      : HostMemory::kPinned;
  for (size_t i = 0; const Route& route : kRoutes) {
    if (!settings.routes.at(i++) && std::ranges::count(settings.routes, true) > 0) continue;
    std::vector<std::pair<Index, double>> rates;
    for (const Index size : sizes) {
      double sum = 0;
      for (const Subject& card : cards) {
        sum += measure_rate({.direction = route.direction,
                             .memory = memory,
                             .bytes = size,
                             .copies = 100,
                             .batches = 1,
                             .host_clock = settings.host_clock},
                            {&card})
                   .median;
        if (settings.mode == "Shmoo") session.console.print(".");
      }
      rates.emplace_back(size, sum);
    }
    session.console.print((settings.mode == "Shmoo" ? "\n" : "") + table_of(settings, route, cards.size(), rates));
  }
}

void bandwidth_test(Session& session, const Words& words) {
  Settings settings(words);
  settings.old_units = session.job.setting("GPUKIT_BANDWIDTHTEST") == "mb";
  session.console.print("[CUDA Bandwidth Test] - Starting...\n");
  as_a_sample(session, [&] {
    for (const auto& set : settings.given) set();
    measure(session, settings);
  });
}

}  // namespace

const Command kBandwidthTest{
    "bandwidthTest", "Stand in for NVIDIA's program of the same name. A link to gpukit with that name works too.",
    bandwidth_test};

}  // namespace gpukit
