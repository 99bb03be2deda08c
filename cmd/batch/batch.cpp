// A batch is a few lanes, each a thread with a stream, that take inputs from one queue and carry each from its file to
// its output. Lanes are at different phases at any moment, so reading, decoding, copies, compute, encoding and writing
// all overlap, and no more inputs are in memory than there are lanes.
#include <unistd.h>

#include <algorithm>
#include <thread>

#include "cmd/batch/ledger.hpp"
#include "cmd/batch/naming.hpp"
#include "cmd/batch/shard.hpp"
#include "cmd/command_line.hpp"
#include "cmd/trace.hpp"
#include "lib/engine/runner.hpp"

namespace gpukit::batch {
namespace {

constexpr Index kMostShardFiles = 100000;

struct BatchOptions {
  CommonOptions common;
  ListingOptions listing;
  Shard shard;
  std::string devices;
  std::string log;
  std::string table;
  bool skip_existing = false;
  Words command;
  Chain chain;

  BatchOptions(Session& session, const Words& words) : common(session) {
    const auto mark = std::ranges::find(words, "--");
    listing.arguments = parse_words(usage(session.job), {words.begin(), mark});
    if (mark == words.end() || mark + 1 == words.end())
      refuse("a command must follow --, as in: gpukit batch photos/ -o 'edges/{{stem}}.png' -- sobel");
    if (listing.arguments.empty() && listing.list.empty())
      refuse("name the inputs: files, folders, patterns, or --from LIST.");
    command.assign(mark + 1, words.end());
    chain = parse_chain(session, command, common, true);
    for (const Stage& stage : chain) {
      if (!stage.operation->history_path().empty())
        refuse("--history is for one system. In a batch, --log keeps each one's attempts.");
      if (stage.operation->lists()) refuse("--emit is for a single command, not a batch.");
    }
    require_output_fits(chain, common);
    if (!common.output && table.empty() && log.empty())
      refuse("the results need somewhere to go: give -o TEMPLATE, --table or --log.");
    if (!common.output && skip_existing) refuse("--skip-existing needs -o.");
    if (!log.empty() && session.job.follow(log) == session.job.follow(table))
      refuse("--log and --table need a file each.");
    if (!devices.empty() && !common.settings.device.empty()) refuse("give either --device or --devices.");
    if (common.output && !common.output->ends_with('}')) io::choose_format(*common.output, common.output_settings);
  }

  [[nodiscard]] OtherFiles other_files(const Job& job) const {
    OtherFiles others;
    for (Shard each = shard; const std::string& path : {log, table, common.trace}) {
      if (path.empty() || job.stream_named(path)) continue;
      for (each.index = 0; each.index < std::min(each.count, kMostShardFiles); ++each.index)
        others.written.push_back(each.own_file(path));
    }
    if (!listing.list.empty()) others.read.push_back(listing.list);
    for (const std::string& word : command)
      others.read.push_back(io::split_part(word.starts_with("--") ? word.substr(word.find('=') + 1) : word, job).first);
    for (const Stage& stage : chain) {
      for (const std::string& input : stage.inputs) others.read.push_back(io::split_part(input, job).first);
    }
    return others;
  }

  Usage usage(const Job& job) {
    Usage usage{
        .name = "batch",
        .arguments = "INPUT... [OPTIONS] -o TEMPLATE -- COMMAND [OPTIONS] [then COMMAND [OPTIONS]]...",
        .summary =
            std::string(kBatch.summary) +
            " Inputs are files, folders or quoted patterns. The template knows {stem}, {name}, {dir} and {index}.",
        .examples = {"batch 'data/*.png' -o 'edges/{stem}.png' -- sobel then rotate --angle 5",
                     "batch data --table survey.csv -- info"}};
    Options& options = usage.add_group("Options");
    options.text("--from", "LIST", listing.list, "Take further inputs from a file, one a line; - is standard input.");
    options.flag("-0,--null", listing.nul_separated, "The list's names end in NUL, as find -print0 writes them.");
    options.flag("-r,--recursive", listing.recursive, "Read folders below the top too.");
    options.flag("--skip-existing", skip_existing, "Leave inputs whose output exists.");
    options.text("--log", "FILE", log, "Write one line of JSON an input.");
    options.text("--table", "FILE", table, "Write one row of CSV an input, with its result's figures.");
    options.text("--devices", "0,1|all", devices, "Spread the inputs over these GPUs.");
    options.value(
        "--shard", "I/N|auto", shard, [&job](const std::string& text) { return parse_shard(text, job); },
        "Take every Nth input from the Ith on; auto asks Slurm or the MPI launcher.");
    common.declare_input(usage.add_group("Input"));
    common.declare_output(usage.add_group("Output"));
    common.declare(usage.add_group("Options of every command"));
    return usage;
  }
};

std::vector<std::string> choose_devices(Session& session, const BatchOptions& options) {
  const Settings& settings = options.common.settings;
  std::vector<std::string> selectors;
  if (options.devices.empty()) {
    const auto& rank = options.shard.local_rank;
    selectors.push_back(settings.device.empty() && rank ? fmt::format("{}{}", kByLocalRank, *rank) : settings.device);
  } else if (options.devices != "all") {
    for (const std::string_view selector : split(options.devices, ",")) selectors.emplace_back(selector);
  } else if (settings.backend != Wish::kCpu) {
    try {
      for (int i = 0; i < session.runtime.platform().device_count(); ++i) selectors.push_back(std::to_string(i));
    } catch (const Error& error) {
      if (settings.backend != Wish::kAuto) throw;
      session.console.note(std::string("using the CPU: ") + error.what());
    }
  }
  return selectors.empty() ? std::vector<std::string>(1) : selectors;
}

// Puts the input's name before a message that does not have it.
std::string about(const std::string& input, const std::string& message) {
  return message.find(input) == std::string::npos ? input + ": " + message : message;
}

class InputLog final : public Log {
 public:
  InputLog(Log& next, const std::string& input) : next_(next), input_(input) {}
  void note(const std::string& message) override { next_.note(about(input_, message)); }
  void detail(const std::string& message) override { next_.detail(about(input_, message)); }

 private:
  Log& next_;
  const std::string& input_;
};

class Batch {
 public:
  Batch(Session& session, const BatchOptions& options)
      : session_(session), options_(options), inputs_(list_inputs(options.listing, session.job)) {
    const OtherFiles others = options.other_files(session.job);
    settle_accounts(inputs_, others, session.job);
    if (options.common.output) {
      names_ = std::make_unique<NameTemplate>(*options.common.output);
      const Resumption resumption{options.skip_existing, options.shard, options.listing.recursive};
      if (const Index dropped = settle_outputs(inputs_, *names_, others, resumption, session.job); dropped > 0) {
        session.console.note(
            fmt::format("{} file(s) among the inputs have the names of outputs, and are taken for those.", dropped));
      }
    }
    fixed_ = open_operands(session, options.chain, options.common, session.console);
    // Shares are dealt before anything is skipped, so that they do not depend on what other shards have written.
    share_ = divide_up(std::max<Index>(0, std::ssize(inputs_) - options.shard.index), options.shard.count);
  }

  [[nodiscard]] Index share() const { return share_; }

  // Throws only what stops the whole batch.
  void run(Ledger& ledger, Timeline* timeline) {
    timeline_ = timeline;
    const std::vector<std::string> devices = choose_devices(session_, options_);
    const Settings& settings = options_.common.settings;
    const auto lanes = static_cast<int>(
        std::clamp<Index>(std::max(settings.threads, std::ssize(devices)), 1, std::max<Index>(share_, 1)));
    Allowance allowance(settings.memory_limit, lanes);
    const Operands fixed = std::move(fixed_);  // its copies on the cards must go before the allowance does
    {
      std::vector<std::jthread> threads;
      for (int lane = 0; lane < lanes; ++lane) {
        Settings own = settings;
        own.device = devices[lane % devices.size()];
        own.lanes = lanes;
        own.jobs = std::max(settings.jobs, share_);
        threads.emplace_back([&, own, lane] { run_lane(lane, lanes, own, fixed, allowance, ledger); });
      }
    }
    if (stopped_by_) throw Error(*stopped_by_);
  }

 private:
  // Each lane starts with an input of its own, so that every device has work however quick the others are.
  void run_lane(Index first, Index lanes, const Settings& settings, const Operands& fixed, Allowance& allowance,
                Ledger& ledger) {
    try {
      Runner runner(session_.runtime, options_.chain, settings, allowance, session_.workers(settings.threads));
      for (Index position = first; position < share_ && !stopping_; position = lanes + taken_++)
        ledger.record(position, process(position, fixed, runner));
    } catch (...) {
      if (!stopping_.exchange(true)) stopped_by_ = current_error();
    }
  }

  Outcome process(Index position, const Operands& fixed, Runner& runner) {
    Job& job = session_.job;
    const Index index = options_.shard.index + position * options_.shard.count;
    Outcome outcome{index, inputs_[index].path};
    if (names_) outcome.output = names_->expand(inputs_[index], index);
    outcome.skipped =
        options_.skip_existing && outcome.output && access(job.locate(*outcome.output).c_str(), F_OK) == 0;
    if (outcome.skipped) return outcome;
    if (session_.runtime.poisoned()) {
      outcome.error = Error(ErrorKind::kDevice, "not run, because a fault has left the GPU unusable for this process.");
      return outcome;
    }

    InputLog named(session_.console, outcome.input);
    NoteTaker log(named);
    try {
      const Charge total(outcome.report.total);
      const Span span(outcome.report.tally.timeline = timeline_, outcome.input);
      const auto input = options_.common.open(session_, outcome.input, log);
      Operands operands = fixed;
      std::ranges::replace(operands[0], nullptr, input);
      if (outcome.output) make_folder_for(*outcome.output, job);
      const auto sink = outcome.output ? io::open_sink(*outcome.output, options_.common.output_settings, job) : nullptr;
      runner.run(std::move(operands), sink.get(), log, outcome.report);
    } catch (...) {
      const Error error = current_error();
      if (error.kind() == ErrorKind::kInterrupted || error.kind() == ErrorKind::kNoGpu) throw;
      outcome.error = error;
      outcome.report.output.reset();
      session_.console.error(about(outcome.input, error.what()), error.quotation());
    }
    outcome.notes = log.notes();
    return outcome;
  }

  Session& session_;
  const BatchOptions& options_;
  std::vector<Listed> inputs_;
  std::unique_ptr<NameTemplate> names_;
  Operands fixed_;  // the inputs that every file shares
  Timeline* timeline_ = nullptr;
  Index share_ = 0;
  std::atomic<Index> taken_ = 0;
  std::atomic<bool> stopping_ = false;
  std::optional<Error> stopped_by_;
};

void run_batch(Session& session, const Words& words) {
  const BatchOptions options(session, words);
  Batch batch(session, options);
  if (options.shard.automatic)
    session.console.detail(fmt::format("this is shard {} of {}.", options.shard.index, options.shard.count));
  Ledger ledger(session, batch.share(), options.shard.own_file(options.log), options.shard.own_file(options.table),
                options.skip_existing);
  std::optional<Error> failure;
  try {
    traced(session, options.shard.own_file(options.common.trace),
           [&](Timeline* timeline) { batch.run(ledger, timeline); });
    ledger.close();
  } catch (...) {
    failure = current_error();
  }
  if (!failure && ledger.failed() > 0) {
    const char* const advice =
        session.runtime.poisoned() ? " The GPU failed; run the batch again with --skip-existing." : "";
    failure = Error(ErrorKind::kFile, ledger.summary() + advice);
  } else if (!failure || failure->kind() == ErrorKind::kInterrupted) {
    session.console.note(ledger.summary());
  }
  if (options.common.timing) session.console.print_aside(timing_text(ledger.totals()));
  if (options.common.json) {
    Json json = ledger.summary_json();
    json["shard"] = {{"index", options.shard.index}, {"count", options.shard.count}};
    if (failure) json["error"] = to_json(*failure);
    print_report(session, json);
  }
  if (failure) throw Error(*failure);
}

}  // namespace
}  // namespace gpukit::batch

const gpukit::Command gpukit::kBatch{"batch", "Run a command or a chain over many files, in one process.",
                                     batch::run_batch};
