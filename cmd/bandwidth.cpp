#include "lib/inspect/bandwidth.hpp"

#include "cmd/reports.hpp"
#include "cmd/usage.hpp"

namespace gpukit {
namespace {

const Choices<Direction>& directions() {
  static const Choices<Direction> kChoices{{"h2d", Direction::kToDevice},
                                           {"d2h", Direction::kToHost},
                                           {"d2d", Direction::kWithinDevice},
                                           {"bidir", Direction::kBothWays}};
  return kChoices;
}

struct BandwidthOptions {
  std::vector<Direction> directions{Direction::kToDevice, Direction::kToHost, Direction::kWithinDevice};
  bool pinned = true;
  Index bytes = Index{256} << 20;  // several times any card's cache
  bool sweep = false;
  std::string device;
  bool json = false;
  bool csv = false;

  explicit BandwidthOptions(const Words& words) {
    Usage usage{.name = "bandwidth",
                .arguments = "[OPTIONS]",
                .summary = std::string(kBandwidth.summary),
                .examples = {"bandwidth", "bandwidth --direction h2d --memory pageable --bytes 16M --sweep --csv"}};
    Options& options = usage.add_group("Options");
    options.add("--direction", "h2d,d2h,d2d,bidir",
                "Any of these. d2d counts bytes read and written; bidir, both ways. Default: the first three.",
                [this](const std::string& text) {
                  directions.clear();
                  for (const std::string_view name : split(text, ","))
                    directions.push_back(parse_choice(gpukit::directions(), name));
                });
    options.choice("--memory", pinned, {{"pinned", true}, {"pageable", false}}, "The kind of host memory.");
    options.value("--bytes", "SIZE", bytes, parse_bytes, "The size of one copy. Default: 256M.");
    options.flag("--sweep", sweep, "Also every smaller size, in steps of four, from 1K on.");
    options.text("--device", "D", device, "The GPU, by CUDA index, UUID or PCI bus id.");
    options.flag("--json", json, "Give one JSON report.");
    options.flag("--csv", csv, "Give the table as CSV.");
    if (const Words rest = parse_words(usage, words); !rest.empty())
      refuse("it takes no input, but was given {}.", rest[0]);
    if (json && csv) refuse("give either --json or --csv.");
  }

  [[nodiscard]] std::vector<Index> sizes() const {
    std::vector<Index> result;
    for (Index size = 1024; sweep && size < bytes && size < INT64_MAX / 4; size *= 4) result.push_back(size);
    result.push_back(bytes);
    return result;
  }
};

void bandwidth(Session& session, const Words& words) {
  const BandwidthOptions options(words);
  Card& card = session.runtime.card(options.device);
  const auto stream = card.lease_stream();
  Budget budget;
  const Workspace workspace{session.workers(session.default_threads()),
                            &session.console,
                            &session.runtime.host_memory(),
                            &card,
                            stream.get(),
                            &budget};

  Json report = start_report("bandwidth");
  report["device"] = card.device().name();
  if (options.csv) session.console.print("direction,memory,bytes,gb_per_s,lowest,highest\n");
  if (!options.csv && !options.json)
    session.console.print(card.device().name() + "\ndirection  memory          size       GB/s   lowest to highest\n");
  for (const Direction direction : options.directions) {
    const std::string& name = name_in(directions(), direction);
    const std::string memory = direction == Direction::kWithinDevice ? "device"
                               : options.pinned                      ? "pinned"
                                                                     : "pageable";
    for (const Index bytes : options.sizes()) {
      const Rate rate = measure_copies(direction, options.pinned, bytes, workspace);
      if (options.json) {
        report["measurements"].push_back({{"direction", name},
                                          {"memory", memory},
                                          {"bytes", bytes},
                                          {"gb_per_s", rate.median},
                                          {"lowest", rate.lowest},
                                          {"highest", rate.highest}});
      } else if (options.csv) {
        session.console.print(fmt::format("{},{},{},{:.3f},{:.3f},{:.3f}\n", name, memory, bytes, rate.median,
                                          rate.lowest, rate.highest));
      } else {
        session.console.print(fmt::format("{:<11}{:<9}{:>11}{:>11.1f}{:>9.1f} to {:.1f}\n", name, memory,
                                          describe_bytes(static_cast<double>(bytes)), rate.median, rate.lowest,
                                          rate.highest));
      }
    }
  }
  if (options.json) print_report(session, report);
}

}  // namespace

const Command kBandwidth{"bandwidth", "Measure copies to, from and within a GPU, and check the data that they carry.",
                         bandwidth};

}  // namespace gpukit
