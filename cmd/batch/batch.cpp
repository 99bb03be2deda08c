// A batch is a few lanes, each a thread with a stream, that take inputs from one queue and carry each from its file to
// its output. Lanes are at different phases at any moment, so reading, decoding, copies, compute, encoding and writing
// all overlap, and no more inputs are in memory than there are lanes.
#include <sys/stat.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>
#include <thread>

#include "cmd/batch/batch_options.hpp"
#include "cmd/batch/committer.hpp"
#include "cmd/batch/gather.hpp"
#include "cmd/batch/naming.hpp"
#include "cmd/batch/provenance.hpp"
#include "cmd/batch/shard.hpp"
#include "cmd/chain.hpp"
#include "cmd/explain.hpp"
#include "cmd/trace.hpp"
#include "lib/engine/runner.hpp"

namespace gpukit::batch {
namespace {

std::vector<std::string> choose_devices(Session& session, const BatchOptions& options) {
  const Settings& settings = options.common.settings;
  std::vector<std::string> selectors;
  if (options.devices.empty()) {
    const auto& rank = options.shard.local_rank;
    selectors.push_back(settings.device.empty() && rank ? fmt::format("{}{}", kByLocalRank, *rank) : settings.device);
  } else if (options.devices != "all") {
    for (const std::string_view selector : split(options.devices, ",")) selectors.emplace_back(selector);
  } else if (settings.backend != BackendOption::kCpu) {
    try {
      for (int i = 0; i < session.runtime.platform().device_count(); ++i) selectors.push_back(std::to_string(i));
    } catch (const Error& error) {
      if (settings.backend != BackendOption::kAuto) throw;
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
      : session_(session),
        options_(options),
        inputs_(list_inputs(options.listing, session.job, &subfolders_left_out_)) {
    const OtherFiles others = options.other_files(inputs_, session.job);
    settle_accounts(inputs_, others, session.job);
    for (const Chain::Destination& destination : options.chain.destinations) {
      if (!destination.path.empty()) templates_.emplace_back(destination.path);
    }
    if (!templates_.empty()) {
      const Resumption resumption{options.skip_existing, options.shard, options.listing.recursive};
      if (const Index dropped = settle_outputs(inputs_, templates_, others, resumption, session.job); dropped > 0) {
        session.console.note(
            fmt::format("skipped {} that the batch would also write as output.", counted(dropped, "input")));
      }
    }
    std::vector<FileRead> read;
    fixed_ = open_files(session, options.chain, options.common, session.console, read,
                        [](const Chain::File& file) { return is_template(file.word); });
    // Shares are dealt before anything is skipped, so that they do not depend on what other shards have written.
    share_ = divide_up(std::max<Index>(0, std::ssize(inputs_) - options.shard.index), options.shard.count);
  }

  [[nodiscard]] Index share() const { return share_; }

  // A resumed batch keeps the earlier table's rows, and a shard those of the other shards.
  [[nodiscard]] std::unique_ptr<Table> open_table() const {
    const Shard& shard = options_.shard;
    const std::string path = shard.own_file(options_.table);
    if (path.empty()) return nullptr;
    Table::KeepsRow keeps;
    if (options_.skip_existing) {
      keeps = [](const std::string& /*cell*/) { return true; };
    } else if (shard.count > 1 && path == options_.table) {
      std::set<std::string> cells;
      for (const Listed& input : inputs_) cells.insert(Table::cell_for(input.path));
      keeps = [cells = std::move(cells)](const std::string& cell) { return cells.contains(cell); };
    }
    make_folder_for(path, session_.job);
    return std::make_unique<Table>(path, session_.job, keeps);
  }

  // The plan for the first input stands for all.
  void explain_first() {
    if (share_ == 0) refuse("there is no input to make a plan for.");
    std::vector<FileRead> read;
    CommonOptions common = options_.common;
    common.settings = lane_settings(1);
    explain(session_, options_.chain, common, files_for(options_.shard.index, fixed_, session_.console, read));
  }

  // Throws only what stops the whole batch.
  void run(Ledger& ledger, Timeline* timeline) {
    timeline_ = timeline;
    if (subfolders_left_out_ > 0)
      session_.console.note(
          fmt::format("left out {}. --recursive reads subfolders too.", counted(subfolders_left_out_, "subfolder")));
    const std::vector<std::string> devices = choose_devices(session_, options_);
    const Settings settings = lane_settings(std::ssize(devices));
    const int lanes = settings.lanes;
    MemoryQuota quota(settings, lanes);
    const std::string gathered = options_.shard.own_file(options_.gather);
    if (!gathered.empty()) {
      make_folder_for(gathered, session_.job);
      gatherer_.emplace(settings.scratch_folder);
    }
    const Operands fixed = std::move(fixed_);  // its copies on the cards must go before the quota does
    Committer committer(ledger, session_, lanes);
    {
      std::vector<std::jthread> threads;
      for (int lane = 0; lane < lanes; ++lane) {
        Settings own = settings;
        own.device = devices[lane % devices.size()];
        const auto work = [&, own, lane] { run_lane(lane, lanes, own, fixed, quota, committer); };
        try {
          threads.emplace_back(work);
        } catch (const std::system_error&) {  // no more threads are allowed
          work();
        }
      }
      stop_on_failure([&] { committer.run(); });
    }
    if (stopped_by_) throw Error(*stopped_by_);
    // With an input missing, positions in the file would no longer be those of the inputs.
    if (gatherer_ && ledger.failed() == 0) gatherer_->write(session_, gathered, options_.common);
    if (gatherer_ && ledger.failed() > 0)
      session_.console.note(gathered + " is not written, since some inputs failed.");
  }

 private:
  [[nodiscard]] Settings lane_settings(Index devices) const {
    Settings settings = options_.common.settings;
    settings.lanes =
        static_cast<int>(std::clamp<Index>(std::max(settings.threads, devices), 1, std::max<Index>(share_, 1)));
    settings.jobs = std::max(settings.jobs, share_);
    return settings;
  }

  void stop_on_failure(const std::function<void()>& work) {
    try {
      work();
    } catch (...) {
      if (!stopping_.exchange(true)) stopped_by_ = current_error();
    }
  }

  // Each lane starts with an input of its own, so that every device has work however quick the others are.
  void run_lane(Index first, Index lanes, const Settings& settings, const Operands& fixed, MemoryQuota& quota,
                Committer& committer) {
    stop_on_failure([&] {
      Runner runner(session_.runtime, options_.chain.graph, settings, quota, session_.workers(settings.threads));
      for (Index position = first; position < share_ && !stopping_; position = lanes + taken_++) {
        Committer::Files written;
        Outcome outcome = process(position, fixed, runner, written);
        committer.add(std::move(outcome), std::move(written));
      }
    });
    committer.close_lane();
  }

  // A folder that is not a store is no output, and neither is an empty file that something else has left.
  [[nodiscard]] bool is_finished(const std::string& output, const Listed& input) const {
    struct stat facts{};
    if (io::is_store(io::place_of_output(output), session_.job)) return true;
    return stat(session_.job.locate(output).c_str(), &facts) == 0 && S_ISREG(facts.st_mode) &&
           (facts.st_size > 0 || was_made_from(output, input, session_.job));
  }

  Operands files_for(Index index, Operands files, Log& log, std::vector<FileRead>& read) const {
    for (const Chain::File& file : options_.chain.files) {
      if (!is_template(file.word)) continue;
      files[file.value] =
          options_.common.open(session_, NameTemplate(file.word).expand(inputs_[index], index), file.use, log, read);
    }
    return files;
  }

  // The finished file goes to `written`, for the committer.
  std::unique_ptr<Sink> open_sink(const Chain::Destination& destination, const std::string& path, const Listed& input,
                                  Committer::Files& written) const {
    const std::string file = io::split_output(path).first;
    make_folder_for(file.substr(0, file.find_last_not_of('/') + 1), session_.job);
    io::OutputSettings settings = destination.settings;
    settings.attribute = {kProvenanceAttribute, provenance_of(input)};
    settings.hand_over = [&](std::unique_ptr<io::OutputFile> finished) {
      if (!finished->is_on_local_disk()) finished->sync();  // the lanes then wait for the server side by side
      written.push_back(std::move(finished));
    };
    return io::open_sink(path, settings, session_.job, destination.names);
  }

  Outcome process(Index position, const Operands& fixed, Runner& runner, Committer::Files& written) {
    Job& job = session_.job;
    const Index index = options_.shard.index + position * options_.shard.count;
    Outcome outcome{index, inputs_[index].path};
    for (const NameTemplate& names : templates_) outcome.paths.push_back(names.expand(inputs_[index], index));
    outcome.skipped = options_.skip_existing && std::ranges::all_of(outcome.paths, [&](const std::string& path) {
                        return is_finished(path, inputs_[index]);
                      });
    outcome.paths.resize(options_.chain.destinations.size());
    outcome.gathered = gatherer_.has_value();
    if (outcome.skipped) return outcome;
    if (session_.runtime.poisoned()) {
      outcome.error = Error(ErrorKind::kDevice, "not run, because a fault has left the GPU unusable for this process.");
      return outcome;
    }

    InputLog named(session_.console, outcome.input);
    NoteTaker log(named);
    try {
      const Charge total(outcome.report.total);
      const Span span(outcome.report.counters.timeline = timeline_, outcome.input);
      std::vector<FileRead> read;
      Operands files = files_for(index, fixed, log, read);
      std::vector<std::unique_ptr<Sink>> sinks;
      std::vector<Output> outputs;
      for (const Chain::Destination& destination : options_.chain.destinations) {
        const std::string& path = outcome.paths[sinks.size()];
        require_nothing_lost(read, path, job);
        sinks.push_back(!path.empty() ? open_sink(destination, path, inputs_[index], written)
                        : gatherer_   ? gatherer_->sink_for(position, outcome.input)
                                      : nullptr);
        outputs.push_back({destination.values, sinks.back().get()});
      }
      runner.run(std::move(files), outputs, log, outcome.report);
    } catch (...) {
      const Error error = current_error();
      if (error.kind() == ErrorKind::kInterrupted || error.kind() == ErrorKind::kNoGpu) throw;
      outcome.error = error;
      if (!outcome.report.written) written.clear();
      outcome.report.outputs.clear();
      session_.console.error(about(outcome.input, error.what()), error.quotation());
    }
    outcome.notes = log.notes();
    return outcome;
  }

  Session& session_;
  const BatchOptions& options_;
  Index subfolders_left_out_ = 0;
  std::vector<Listed> inputs_;
  std::vector<NameTemplate> templates_;  // of the destinations that are files, which come first
  std::optional<Gatherer> gatherer_;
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
  if (options.common.explain) return batch.explain_first();
  if (options.shard.automatic)
    session.console.detail(fmt::format("this is shard {} of {}.", options.shard.index, options.shard.count));
  Ledger ledger(session, batch.share(), batch.open_table(), options.shard.own_file(options.log), options.shard,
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
