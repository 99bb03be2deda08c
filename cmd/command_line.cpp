#include "cmd/command_line.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <utility>

#include "lib/core/conversion.hpp"
#include "lib/io/location.hpp"

namespace gpukit {
namespace {

constexpr Index kMostThreads = 4096;
constexpr Index kJobsUnderWarm = 16;  // a guess: enough that opening a library pays

const Declaration& find_declaration(const Catalogue& catalogue, const std::string& name) {
  const auto found = std::ranges::find(catalogue, name, &Declaration::name);
  if (found != catalogue.end()) return *found;
  Words names;
  for (const Declaration& declaration : catalogue) names.emplace_back(declaration.name);
  refuse("there is no operation '{}'.{} gpukit --help lists them.", name, suggestion(name, names));
}

std::string cache_folder(const Job& job) {
  if (job.environment.contains("GPUKIT_CACHE")) return job.locate(job.setting("GPUKIT_CACHE"));
  if (const std::string base = job.setting("XDG_CACHE_HOME"); base.starts_with('/')) return base + "/gpukit";
  return job.setting("HOME").empty() ? "" : job.setting("HOME") + "/.cache/gpukit";
}

// The driver prints for a kernel on the process's standard output, so that has to become standard error.
void divert_printing(Job& job) {
  job.output = fcntl(job.output, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  if (job.output < 0 || dup2(job.errors, STDOUT_FILENO) < 0)
    fail(ErrorKind::kFile, "cannot set standard output aside: {}.", system_message());
}

Usage usage_of(Stage& stage, CommonOptions& common) {
  const Declaration& declaration = *stage.declaration;
  Usage usage{.name = std::string(declaration.name),
              .summary = std::string(declaration.summary),
              .variants = declaration.variants,
              .examples = declaration.examples,
              .text_first = declaration.text_first};
  Options& own = usage.add_group("Options");
  stage.operation->declare(own);
  for (const Option& option : own.list()) usage.arguments += option.name[0] == '-' ? "" : option.name + " ";
  if (!declaration.words.empty()) usage.arguments = fmt::format("{} ", declaration.words);
  for (size_t i = 0; declaration.words.empty() && i < declaration.inputs.size(); ++i) {
    const bool optional = i + declaration.optional_inputs >= declaration.inputs.size();
    usage.arguments +=
        optional ? fmt::format("[{}] ", declaration.inputs[i]) : fmt::format("{} ", declaration.inputs[i]);
  }
  usage.arguments += declaration.reports_only ? "[OPTIONS]" : "[OPTIONS] [then COMMAND [OPTIONS]]... [-o OUTPUT]";

  if (!declaration.reports_only)
    own.value("--dtype", "T", stage.dtype, parse_dtype,
              "The result's element type, by NumPy's name. Integers round and saturate.");
  if (!declaration.plain) {
    Choices<const Variant*> variants;
    for (const Variant& variant : declaration.variants) variants.emplace_back(variant.name, &variant);
    own.value(
        "--variant", "NAME", stage.variant,
        [variants](const std::string& text) { return parse_choice(variants, text); },
        "One of the implementations below.");
  }
  if (declaration.splits) {
    own.add("--devices", "0,1|all", "Split the work over these GPUs.",
            [&settings = common.settings](const std::string& text) {
              const auto selectors = split(text, ",");
              if (text != "all") settings.device = selectors[0];
              settings.more_devices.assign(selectors.begin() + (text == "all" ? 0 : 1), selectors.end());
            });
  }
  if (!declaration.inputs.empty()) common.declare_input(usage.add_group("Input"));
  common.declare_output(usage.add_group("Output"));
  common.declare(usage.add_group("Options of every command"));
  return usage;
}

// Puts the previous result in its place, and counts the inputs.
void settle_inputs(Stage& stage, bool fed) {
  const Declaration& declaration = *stage.declaration;
  const auto marked = std::ranges::count(stage.inputs, kPrevious);
  if (!fed && marked > 0)
    refuse("_ stands for the previous result, but {} comes first. For a file of that name, write ./_.",
           declaration.name);
  if (fed && declaration.inputs.empty())
    refuse("{} takes no input, so it can only start a single chain.", declaration.name);
  if (fed && marked == 0) stage.inputs.emplace(stage.inputs.begin(), kPrevious);
  if (!declaration.words.empty()) return;
  const size_t most = declaration.inputs.size();
  if (stage.inputs.size() > most || stage.inputs.size() + declaration.optional_inputs < most) {
    refuse("{} takes {}{} input(s), but has {}{}{}. See gpukit {} --help.", declaration.name,
           declaration.optional_inputs > 0 ? "at most " : "", most, stage.inputs.size(),
           stage.inputs.empty() ? "" : ": ", join(stage.inputs, ", "), declaration.name);
  }
}

}  // namespace

CommonOptions::CommonOptions(const Session& session) {
  settings.threads = session.default_threads();
  settings.jobs = session.warm ? kJobsUnderWarm : 1;
  if (const std::string wish = session.job.setting("GPUKIT_BACKEND"); !wish.empty()) {
    try {
      settings.backend = parse_choice(wish_choices(), wish);
    } catch (const Error& error) {
      refuse("GPUKIT_BACKEND: {}.", error.what());
    }
  }
}

void CommonOptions::declare_input(Options& options) {
  options.value("--raw", "DTYPE:SHAPE[:OFFSET]", input_settings.raw, io::parse_raw_layout,
                "Read inputs other than .npy as bare values. A type such as uint16be is big-endian.");
  options.text("--pick", "PART", input_settings.pick,
               "The array, field or pages to read from files that hold several, as FILE:PART says for one file.");
  options.choice("--separator", input_settings.table.separator,
                 Choices<char>{{"comma", ','}, {"semicolon", ';'}, {"tab", '\t'}, {"bar", '|'}, {"space", ' '}},
                 "What parts the cells of input tables. Default: found from the file.");
  options.choice("--decimal", input_settings.table.mark, Choices<char>{{"point", '.'}, {"comma", ','}},
                 "Their decimal mark; the other then parts thousands.");
  options.count("--skip-lines", input_settings.table.skipped_lines, 0, 1000000,
                "The lines above their first row of data.");
  options.value(
      "--columns", "LIST", input_settings.table.columns,
      [](const std::string& text) { return parse_indices(text, ",", 1); },
      "The columns to read from them, counted from 1.");
  options.value("--input-limit", "SIZE", input_settings.limit, parse_bytes,
                "The most that an input may decode to. Default: 16G, or 100 times the file if that is more.");
}

void CommonOptions::declare_output(Options& options) {
  options.add("-o,--output", "FILE",
              "Where to write the result; - is standard output. Without it, the result is printed.",
              [this](const std::string& path) {
                if (output) refuse("a chain has one output, but both {} and {} are given", *output, path);
                output = path;
              });
  options.choice("--format", output_settings.format, io::format_choices(), "The format, if not that of the extension.");
  options.value("--range", "LO,HI|auto|1%,99%", output_settings.tone.range, io::parse_tone_range,
                "The values that become black and white in a picture.");
  options.choice("--colormap", output_settings.tone.colormap, io::colormap_choices(),
                 "Colour a picture of one channel.");
  options.count("--quality", output_settings.quality, 1, 100,
                "JPEG quality; default 90. WebP is lossless unless this is given.");
  options.value(
      "--rate", "HZ", output_settings.sample_rate,
      [](const std::string& text) {
        const double rate = parse_real(text);
        if (rate < 1e-18 || rate > 1e18) refuse("{} is not from 1e-18 to 1e18", text);
        return rate;
      },
      "Samples a second in a WAV file, or on a spectrogram's axes. Default: the input's.");
  options.choice("--bits", output_settings.sound_bits, Choices<int>{{"8", 8}, {"16", 16}, {"24", 24}, {"32", 32}},
                 "Write WAV samples as integers of this size.");
  options.text("--name", "NAME", output_settings.name, "The array's name in a .npz or .mat file. Default: arr_0; A.");
}

void CommonOptions::declare(Options& options) {
  options.value(
      "--backend", names_of(wish_choices(), "|"), settings.backend,
      [this](const std::string& text) {
        const Wish wish = parse_choice(wish_choices(), text);
        if (std::exchange(backend_given, true) && wish != settings.backend)
          refuse("it holds for the whole chain, but is given two values. --variant is a stage's own");
        return wish;
      },
      "kernel is gpukit's own GPU code, library is NVIDIA's, and gpu the better of them. Default: GPUKIT_BACKEND, or "
      "auto.");
  options.text("--device", "D", settings.device, "The GPU, by CUDA index, UUID or PCI bus id.");
  options.choice("--codec", settings.codec,
                 {{"auto", CodecWish::kAuto}, {"gpu", CodecWish::kGpu}, {"cpu", CodecWish::kCpu}},
                 "Where a job on the GPU decodes JPEG, and encodes JPEG and PNG. auto starts nvJPEG only in a batch of "
                 "8 or more, and under warm.");
  options.flag("--verify", settings.verify,
               "Check the result against a double-precision reference; exit 3 on a mismatch.");
  options.flag("--timing", timing, "Say where the time went, and what ran and why.");
  options.text("--trace", "FILE", trace, "Write a timeline of the phases, as JSON that Perfetto opens.");
  options.count("--repeat", settings.repeat, 1, 1000000,
                "After a warm-up, compute N times on resident data and report the median.");
  options.flag("--json", json, "Give one JSON report in place of the printed result.");
  options.count("--threads", settings.threads, 1, kMostThreads, "CPU threads. Default: all that this process may use.");
  options.value("--memory-limit", "SIZE", settings.memory_limit, parse_bytes,
                "The most GPU memory to use for arrays, such as 512M or 8G.");
  options.flag("-q,--quiet", quiet, "Say nothing but errors.");
  options.flag("-v,--verbose", verbose, "Say more.");
}

void CommonOptions::apply(Session& session) const {
  session.report_aside = json && output && session.job.stream_named(*output) == session.job.output;
  // A report on standard error has to be all that is there; it holds the notes and the error itself.
  session.console.set_verbosity(session.report_aside ? Verbosity::kSilent
                                : quiet              ? Verbosity::kQuiet
                                : verbose            ? Verbosity::kVerbose
                                                     : Verbosity::kNormal);
}

std::shared_ptr<Operand> CommonOptions::open(Session& session, const std::string& path, Log& log) const {
  const Workspace host{session.workers(settings.threads), &log, &session.runtime.host_memory()};
  return std::make_shared<Operand>(path == "-" ? "standard input" : path,
                                   io::open_source(path, input_settings, session.job, host));
}

Chain parse_chain(Session& session, const Words& words, CommonOptions& common, bool fed) {
  Chain chain;
  for (auto begin = words.begin();; ++begin) {
    const auto end = std::find(begin, words.end(), "then");
    if (begin == end)
      refuse("a command must {} 'then'. For a file of that name, write ./then.",
             chain.empty() ? "come before" : "follow");
    Stage stage{&find_declaration(session.catalogue, *begin)};
    stage.operation = stage.declaration->make();
    const bool follows = fed || !chain.empty();
    stage.inputs = stage.operation->take_words(parse_words(usage_of(stage, common), {begin + 1, end}), follows);
    settle_inputs(stage, follows);
    if (!chain.empty() && chain.back().declaration->reports_only)
      refuse("{} has no result to pass on, so it must come last.", chain.back().declaration->name);
    chain.push_back(std::move(stage));
    if (end == words.end()) break;
    begin = end;
  }
  common.apply(session);
  // No input is named so, and so none can be overwritten by a --trace whose own name was forgotten.
  if (!common.trace.empty() && !common.trace.ends_with(".json") && !session.job.stream_named(common.trace))
    refuse("--trace writes JSON, so the name must end in .json, which {} does not.", common.trace);
  if (!common.trace.empty() && common.output && session.job.follow(common.trace) == session.job.follow(*common.output))
    refuse("--trace and -o need a file each.");
  const bool output_taken =
      common.json || (common.output && session.job.stream_named(*common.output) == session.job.output);
  if (output_taken && std::ranges::any_of(chain, [](const Stage& stage) { return stage.declaration->runs_user_code; }))
    divert_printing(session.job);
  Words names;
  for (const Stage& stage : chain) names.emplace_back(stage.declaration->name);
  if (!fed && chain.size() > 1) session.console.set_command(join(names, " then "));

  const Workspace host{session.workers(common.settings.threads), &session.console, &session.runtime.host_memory()};
  for (const Stage& stage : chain) {
    stage.operation->resolve(
        {[&](const std::string& path) {
           Array array = io::open_source(path, {.limit = common.input_settings.limit}, session.job, host)->load(host);
           return array.spec.sparse() ? to_dense(array, host) : std::move(array);
         },
         [&](const std::string& path) { return io::read_location(path, session.job); },
         [&](const std::string& path) { return session.job.locate(path); }, cache_folder(session.job)});
  }
  return chain;
}

Operands open_operands(Session& session, const Chain& chain, const CommonOptions& common, Log& log) {
  Operands operands;
  std::map<std::string, std::shared_ptr<Operand>> opened;
  for (const Stage& stage : chain) {
    auto& inputs = operands.emplace_back();
    for (const std::string& path : stage.inputs) {
      std::shared_ptr<Operand>& operand = opened[path];
      if (!operand && path != kPrevious) operand = common.open(session, path, log);
      inputs.push_back(operand);
    }
  }
  return operands;
}

void require_output_fits(const Chain& chain, const CommonOptions& common) {
  const Declaration& last = *chain.back().declaration;
  if (common.output && last.reports_only)
    refuse("{} makes no array for -o to hold. For a file of its findings, redirect --json.", last.name);
}

}  // namespace gpukit
