#include "cmd/batch/batch_options.hpp"

#include <algorithm>

namespace gpukit::batch {

BatchOptions::BatchOptions(Session& session, const Words& words) : common(session) {
  const auto mark = std::ranges::find(words, "--");
  listing.arguments = parse_words(usage(session.job), {words.begin(), mark});
  if (mark == words.end() || mark + 1 == words.end())
    refuse("a command must follow --, as in: gpukit batch photos/ -o 'edges/{{stem}}.png' -- sobel");
  if (listing.arguments.empty() && listing.list.empty())
    refuse("name the inputs: files, folders, patterns, or --from LIST.");
  const Words command(mark + 1, words.end());
  common.output_settings.one_type = true;
  chain = parse_chain(session, command, common, true);
  require_agreement(command, session.job);
  if (gather.empty()) return;
  // The gatherer takes the place of the output that goes nowhere, and is always the last.
  std::erase_if(chain.destinations, [](const Chain::Destination& one) { return one.path.empty(); });
  chain.destinations.push_back({"", {chain.graph.stages.back().results[0]}});
  if (session.job.setting("TMPDIR").empty() && !chain.writes_files())
    common.settings.scratch_folder = session.job.locate(gather.substr(0, gather.rfind('/') + 1) + ".");
}

void BatchOptions::require_agreement(const Words& command, const Job& job) const {
  for (const Directions& directions : chain.directions) {
    if (!directions.history.empty())
      refuse("--history is for one system. In a batch, --log keeps each one's attempts.");
    if (directions.emits_code) refuse("--emit is for a single command, not a batch.");
    if (directions.only_resolves) refuse("--check is for a single command, not a batch.");
    if (directions.frames) refuse("--frames is for a single command, not a batch.");
  }
  if (!chain.writes_files() && table.empty() && log.empty() && gather.empty() && !common.explain)
    refuse("the results need somewhere to go: give -o TEMPLATE, --gather, --table or --log.");
  if (!chain.writes_files() && skip_existing) refuse("--skip-existing needs -o.");
  if (skip_existing && std::ranges::count(command, "--keep-partial") > 0)
    refuse(
        "--keep-partial writes unsolved results, which --skip-existing would count as done. Leave one of the two out.");
  if (!log.empty() && log == table) refuse("--log and --table need a file each.");
  require_own_files({{"--log", log}, {"--table", table}, {"--trace", common.trace}, {"--gather", gather}}, {}, {}, job);
  if (!devices.empty() && !common.settings.device.empty()) refuse("give either --device or --devices.");
  for (const Chain::Destination& one : chain.destinations) {
    if (!one.path.empty() && !one.path.ends_with('}')) io::choose_format(one.path, one.settings);
  }
  if (gather.empty()) return;
  io::choose_format(gather, io::settings_that_apply(gather, common.output_settings));
  if (skip_existing) refuse("--gather needs the result of every input, so it cannot go with --skip-existing.");
  if (shard.count > 1 && shard.own_file(gather) == gather)
    refuse("each shard needs its own file for --gather. Put {{shard}} in the name.");
  if (const Declaration& last = *chain.graph.stages.back().declaration; last.hints.reports_only)
    refuse("{} makes no array for --gather to hold. --table keeps its figures.", last.name);
}

OtherFiles BatchOptions::other_files(const std::vector<Listed>& inputs, const Job& job) const {
  constexpr Index kMostShardFiles = 100000;
  OtherFiles others;
  for (Shard each = shard; const std::string& path : {log, table, common.trace, gather}) {
    if (path.empty() || job.stream_named(path)) continue;
    for (each.index = 0; each.index < std::min(each.count, kMostShardFiles); ++each.index)
      others.written.push_back(each.own_file(path));
  }
  if (!listing.list.empty()) others.read.push_back(listing.list);
  for (const FileRead& file : chain.texts) others.read.push_back(file.path);
  for (const Chain::File& file : chain.files) {
    if (!is_template(file.word)) others.read.push_back(io::split_part(file.word, job).first);
    for (Index i = 0; i < std::ssize(inputs) && is_template(file.word) && file.word != kBatchInput; ++i) {
      const std::string path = io::split_part(NameTemplate(file.word).expand(inputs[i], i), job).first;
      if (path != inputs[i].path) others.read.push_back(path);
    }
  }
  return others;
}

Usage BatchOptions::usage(const Job& job) {
  Usage usage{
      .name = "batch",
      .arguments = "INPUT... [OPTIONS] -o TEMPLATE -- COMMAND [OPTIONS] [then COMMAND [OPTIONS]]...",
      .summary = std::string(kBatch.summary) +
                 " Inputs are files, folders or quoted patterns. In TEMPLATE, {stem}, {name}, {dir} and {index} stand "
                 "for each input's own. A stage's inputs may use {stem}, {name}, {dir} and {input}.",
      .examples = {"batch 'data/*.png' -o 'edges/{stem}.png' -- sobel then rotate --angle 5",
                   "batch data --table survey.csv -- info"}};
  Options& options = usage.add_group("Options");
  options.text("--from", "LIST", listing.list,
               "Take further inputs from a file, one on each line; - is standard input.");
  options.flag("-0,--null", listing.nul_separated, "The list's names end in NUL, as find -print0 writes them.");
  options.flag("-r,--recursive", listing.recursive, "Read subfolders too.");
  options
      .add("--include", "GLOB",
           "Take only the files in a folder that match this pattern, such as '*.{jpg,png}', in upper or "
           "lower case. Repeat it for several "
           "patterns.",
           [this](const std::string& text) { listing.includes.push_back(text); })
      .repeats = true;
  options.text("--gather", "FILE", gather,
               "Write all results to one file: stacked in input order or, if they are tables, joined.");
  options.flag("--skip-existing", skip_existing, "Skip the inputs whose outputs exist already.");
  options.text("--log", "FILE", log, "Write one line of JSON for each input.");
  options.text("--table", "FILE", table, "Write one row of CSV for each input, with its result's figures.");
  options.text("--devices", "0,1|all", devices, "Spread the inputs over these GPUs.");
  options.value(
      "--shard", "I/N|auto", shard, [&job](const std::string& text) { return parse_shard(text, job); },
      "Take every Nth input, starting with number I, counted from 0. auto asks Slurm or the MPI launcher.");
  common.declare_input(usage.add_group("Input"));
  common.declare_output(usage.add_group("Output"));
  common.declare(usage.add_group("General options"));
  return usage;
}

}  // namespace gpukit::batch
