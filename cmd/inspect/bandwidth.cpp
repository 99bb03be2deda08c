
#include <nlohmann/json.hpp>

#include "cmd/inspect/rates.hpp"
#include "cmd/inspect/subjects.hpp"
#include "cmd/usage.hpp"
#include "lib/inspect/concurrency.hpp"
#include "lib/io/files/output_file.hpp"

namespace gpukit {
namespace {

using enum Direction;

const Choices<Direction>& directions() {
  static const Choices<Direction> kChoices{{"h2d", kToDevice},     {"d2h", kToHost},  {"bidir", kBothWays},
                                           {"d2d", kWithinDevice}, {"triad", kTriad}, {"p2p", kToPeer}};
  return kChoices;
}

const Choices<HostMemory>& memories() {
  static const Choices<HostMemory> kChoices{{"pinned", HostMemory::kPinned}, {"pageable", HostMemory::kPageable}};
  return kChoices;
}

struct BandwidthOptions {
  std::vector<Direction> directions;
  std::optional<HostMemory> memory;
  Index bytes = Transfer{}.bytes;
  bool sweep = false;
  bool latency = false;
  bool concurrency = false;
  std::string device;
  std::string output;
  bool json = false;
  bool csv = false;

  explicit BandwidthOptions(const Words& words) {
    Usage usage{.name = "bandwidth",
                .arguments = "[OPTIONS]",
                .summary = std::string(kBandwidth.summary),
                .examples = {"bandwidth", "bandwidth --direction h2d,d2h --bytes 16M --sweep -o sweep.svg",
                             "bandwidth --concurrency"}};
    Options& options = usage.add_group("Options");
    options.add("--direction", "D,...",
                "Any of h2d, d2h, bidir (both at once), d2d, triad (a kernel) and p2p (between all pairs of GPUs). "
                "Default: all but p2p.",
                [this](const std::string& text) {
                  directions.clear();
                  for (const std::string_view name : split(text, ","))
                    directions.push_back(parse_choice(gpukit::directions(), name));
                });
    options.choice("--memory", memory, memories(),
                   "The kind of host memory. Default: both kinds, or pinned if --direction is given.");
    options.value("--bytes", "SIZE", bytes, parse_bytes, "The size of one copy. Default: 256M.");
    options.flag("--sweep", sweep, "Also measure every smaller size, in steps of four, from 1K on.");
    options.flag("--latency", latency, "Measure the time from starting an 8-byte copy to its end.");
    options.flag("--concurrency", concurrency,
                 "Measure how many kernels overlap on separate streams, and how well a copy overlaps them.");
    options.text("--device", "D|all", device,
                 "The GPU, by CUDA index, UUID or PCI bus id. all measures each GPU, and then all at once.");
    options.flag("--json", json, "Give one JSON report.");
    options.flag("--csv", csv, "Give the rates as CSV.");
    options.text("-o,--output", "FILE", output, "Also write the rates: as a plot to .svg, or else as CSV.");
    if (const Words rest = parse_words(usage, words); !rest.empty())
      refuse("this command takes no input, but was given {}.", rest[0]);
    if (json && csv) refuse("give either --json or --csv.");
    if ((csv || !output.empty()) && (latency || concurrency))
      refuse("--csv and -o hold rates only. Use --json for --latency and --concurrency.");
    if (output == "-") refuse("for standard output, use --csv.");
    if (bytes > Index{1} << 40) refuse("--bytes may be 1T at most.");
  }

  [[nodiscard]] bool everything() const { return directions.empty() && !latency && !concurrency; }

  [[nodiscard]] std::vector<Transfer> transfers() const {
    std::vector<Transfer> kinds;
    for (const Direction direction :
         everything() ? std::vector{kToDevice, kToHost, kBothWays, kWithinDevice, kTriad} : directions) {
      kinds.push_back({direction, memory.value_or(HostMemory::kPinned)});
      if (everything() && !memory && direction <= kToHost) kinds.push_back({direction, HostMemory::kPageable});
    }
    std::vector<Transfer> list;
    for (Transfer& transfer : kinds) {
      for (transfer.bytes = 1024; sweep && transfer.bytes < bytes; transfer.bytes *= 4) list.push_back(transfer);
      transfer.bytes = bytes;
      list.push_back(transfer);
    }
    return list;
  }
};

class Bandwidth {
 public:
  Bandwidth(Session& session, const Words& words)
      : session_(session), platform_(session.runtime.platform()), options_(words) {
    if (!options_.output.empty()) file_.emplace(options_.output, session.job);
    const bool all = options_.device == "all";
    for (int i = all ? 0 : platform_.find_device(options_.device), end = all ? platform_.device_count() : i + 1;
         i < end; ++i)
      chosen_.push_back(&card(i));
    if (std::ranges::count(options_.directions, kToPeer) > 0 && platform_.device_count() < 2)
      fail(ErrorKind::kNoGpu, "p2p needs two GPUs, and only one is visible.");
  }

  void run() {
    report_["device"] = chosen_[0]->workspace.card->device().name();
    report_["measurements"] = Json::array();
    for (const Subject* const each : chosen_)
      say(fmt::format("GPU {}: {}\n", index_of(*each), each->workspace.card->device().name()));
    if (!options_.transfers().empty()) say(rate_heading());
    for (const Transfer& transfer : options_.transfers()) {
      if (transfer.direction == kToPeer) {
        measure_peers(transfer);
        continue;
      }
      for (const Subject* const each : chosen_) measure(transfer, {each});
      if (chosen_.size() > 1) measure(transfer, chosen_);
    }
    const Json rates = report_["measurements"];
    say(peer_matrix(rates));
    for (const Subject* const each : chosen_) {
      if (options_.latency || (options_.everything() && !options_.csv)) measure_latency(*each);
      if (options_.concurrency) measure_concurrency(*each);
    }
    if (options_.csv) session_.console.print(rates_csv(rates));
    if (file_) {
      file_->append(lower_case(options_.output).ends_with(".svg") ? rates_plot(rates) : rates_csv(rates));
      file_->commit();
    }
    if (options_.json) print_report(session_, report_);
  }

 private:
  static int index_of(const Subject& subject) { return subject.workspace.card->device().index(); }

  const Subject& card(int index) {
    if (!cards_.contains(index)) cards_.emplace(index, start_subject(session_, index));
    return cards_.at(index);
  }

  void say(const std::string& text) {
    if (!options_.json && !options_.csv) session_.console.print(text);
  }

  void measure(Transfer transfer, const std::vector<const Subject*>& cards, bool direct = true) {
    const int index = index_of(*cards[0]);
    Facts loaded = cards[0]->facts;
    transfer.under_load = [&] { loaded = merged(merged(loaded, platform_.readings(index)), platform_.health(index)); };
    const Spread rate = measure_rate(transfer, cards);
    Appraisal appraisal = appraise(transfer, rate.median / static_cast<double>(cards.size()), loaded);
    if (!direct) appraisal.reason = "there is no peer access, so it passes through the host";
    const Json row{{"direction", name_in(directions(), transfer.direction)},
                   {"memory", transfer.crosses_link() ? name_in(memories(), transfer.memory) : "device"},
                   {"bytes", transfer.bytes},
                   {"gb_per_s", rate.median},
                   {"lowest", rate.lowest},
                   {"highest", rate.highest},
                   {"share_of_peak", std::isnan(appraisal.share) ? Json() : Json(appraisal.share)},
                   {"gpu", cards.size() == 1 ? Json(index) : Json()},
                   {"peer", transfer.peer != nullptr ? Json(index_of(*transfer.peer)) : Json()},
                   {"reason", appraisal.reason.empty() ? Json() : Json(appraisal.reason)}};
    report_["measurements"].push_back(row);
    say(rate_line(row));
  }

  void measure_peers(Transfer transfer) {
    for (int from = 0; from < platform_.device_count(); ++from) {
      for (int to = 0; to < platform_.device_count(); ++to) {
        transfer.peer = &card(to);
        if (from != to) measure(transfer, {&card(from)}, card(from).workspace.card->device().reach(to));
      }
    }
  }

  void measure_latency(const Subject& subject) {
    say(fmt::format("\nGPU {}, one copy of 8 bytes, waited for:\n", index_of(subject)));
    const HostMemory memory = options_.memory.value_or(HostMemory::kPinned);
    for (const Direction direction : {kToDevice, kToHost}) {
      const Spread time = time_transfer(
          {.direction = direction, .memory = memory, .bytes = 8, .copies = 200, .host_clock = true, .one_by_one = true},
          {&subject});
      const std::string& name = name_in(directions(), direction);
      report_["latency"].push_back({{"gpu", index_of(subject)},
                                    {"direction", name},
                                    {"memory", name_in(memories(), memory)},
                                    {"microseconds", 1e6 * time.median},
                                    {"lowest", 1e6 * time.lowest},
                                    {"highest", 1e6 * time.highest}});
      say(fmt::format("  {}  {:.1f} us ({:.1f} to {:.1f})\n", name, 1e6 * time.median, 1e6 * time.lowest,
                      1e6 * time.highest));
    }
  }

  void measure_concurrency(const Subject& subject) {
    say(fmt::format("\nGPU {}, one small kernel on each stream:\n  streams  at once\n", index_of(subject)));
    for (Index streams = 2; streams <= 256; streams *= 2) {
      const Index count = count_overlapping_kernels(streams, subject.workspace);
      report_["concurrent_kernels"].push_back({{"gpu", index_of(subject)}, {"streams", streams}, {"at_once", count}});
      say(fmt::format("{:>9}{:>9}\n", streams, count));
      if (2 * count <= streams) break;
    }
    say("A pinned copy beside kernels that fill the card:\n");
    for (const Direction direction : {kToDevice, kToHost}) {
      const Overlap o = measure_overlap(direction, options_.bytes, subject.workspace);
      const std::string& name = name_in(directions(), direction);
      report_["overlap"].push_back({{"gpu", index_of(subject)},
                                    {"direction", name},
                                    {"copy_ms", 1e3 * o.copy},
                                    {"kernels_ms", 1e3 * o.kernel},
                                    {"together_ms", 1e3 * o.together},
                                    {"hidden_share", o.hidden()}});
      say(fmt::format("  {} {:.2f} ms, kernels {:.2f} ms, together {:.2f} ms: {:.0f}% of the shorter is hidden\n", name,
                      1e3 * o.copy, 1e3 * o.kernel, 1e3 * o.together, 100 * o.hidden()));
    }
  }

  Session& session_;
  Platform& platform_;
  BandwidthOptions options_;
  std::optional<io::OutputFile> file_;
  std::map<int, Subject> cards_;
  std::vector<const Subject*> chosen_;
  Json report_ = start_report("bandwidth");
};

void bandwidth(Session& session, const Words& words) { Bandwidth(session, words).run(); }

}  // namespace

const Command kBandwidth{
    "bandwidth", "Measure copies to, from and within a GPU, check their data, and say why a rate is low.", bandwidth};

}  // namespace gpukit
