#include "lib/front/job_options.hpp"

#include <utility>

namespace gpukit {
namespace {

std::vector<Length> parse_spacing(const std::string& text) {
  std::vector<Length> spacing = parse_lengths(text);
  if (std::ranges::any_of(spacing, [](const Length& one) { return one.value <= 0; }))
    refuse("a spacing must be above 0");
  return spacing;
}

std::string cache_folder(const Job& job) {
  if (job.environment.contains("GPUKIT_CACHE")) return job.locate(job.setting("GPUKIT_CACHE"));
  if (const std::string base = job.setting("XDG_CACHE_HOME"); base.starts_with('/')) return base + "/gpukit";
  return job.setting("HOME").empty() ? "" : job.setting("HOME") + "/.cache/gpukit";
}

}  // namespace

std::function<double(const Shape&)> least_scale_of(ValueId file, const Graph& graph,
                                                   std::span<const Directions> directions) {
  std::function<double(const Shape&)> least_scale;
  Index readers = 0;
  for (size_t i = 0; i < graph.stages.size(); ++i) {
    const Stage& stage = graph.stages[i];
    const Index reads = std::ranges::count(stage.inputs, file) + std::ranges::count(stage.option_arrays, file);
    if (reads > 0) least_scale = directions[i].least_scale;
    readers += reads;
  }
  return readers == 1 ? least_scale : nullptr;
}

const Declaration& find_declaration(const Catalogue& catalogue, const std::string& name) {
  const auto found = std::ranges::find(catalogue, name, &Declaration::name);
  if (found != catalogue.end()) return *found;
  std::vector<std::string> names;
  for (const Declaration& declaration : catalogue) names.emplace_back(declaration.name);
  refuse("there is no operation '{}'.{} gpukit --help lists them.", name, suggestion(name, names));
}

void declare_dtype(Options& options, Stage& stage) {
  options.value("--dtype", "T", stage.dtype, parse_dtype,
                "The result's element type, by NumPy's name, such as uint8. For an integer type, values are rounded "
                "and clipped to its range.");
}

JobOptions::JobOptions(const Job& job) {
  settings.cache_folder = cache_folder(job);
  if (const std::string option = job.setting("GPUKIT_BACKEND"); !option.empty()) {
    try {
      settings.backend = parse_choice(backend_choices(), option);
    } catch (const Error& error) {
      refuse("GPUKIT_BACKEND: {}.", error.what());
    }
  }
}

void JobOptions::declare_input(Options& options) {
  options.add("--raw", "DTYPE[:SHAPE[:OFFSET]]",
              "Read files that hold bare values, without a header. A type such as uint16be is big-endian. One extent "
              "may be -1, to fit the file's size. The types cf32, cs16, cs8 and cu8 are radio samples.",
              [this](const std::string& text) { io::parse_raw(text, input_settings); });
  options.text(
      "--pick", "PART", input_settings.pick,
      "Which array, field or pages to read from inputs that hold several. For one input alone, write FILE:PART.");
  options.choice("--separator", input_settings.table.separator,
                 Choices<char>{{"comma", ','}, {"semicolon", ';'}, {"tab", '\t'}, {"bar", '|'}, {"space", ' '}},
                 "The character between the cells of an input table. Default: found from the file.");
  options.choice("--decimal", input_settings.table.mark, Choices<char>{{"point", '.'}, {"comma", ','}},
                 "The decimal mark of an input table. The other mark then separates thousands.");
  options.count("--skip-lines", input_settings.table.skipped_lines, 0, 1000000,
                "Skip this many lines at the top of an input table.");
  options.value(
      "--columns", "LIST", input_settings.table.columns,
      [](const std::string& text) {
        const auto items = split(text, ",");
        return std::vector<std::string>(items.begin(), items.end());
      },
      "The columns to read from a table: names, positions counted from 1, or ranges such as 3-6.");
  options.choice("--empty-rows", input_settings.table.keeps_empty_rows, Choices<bool>{{"keep", true}, {"skip", false}},
                 "Keep a table's empty rows as rows of NaN, or skip them.");
  options.flag("--no-comments", input_settings.table.no_comments,
               "Read a table's lines that start with #, % or // as data, not as comments.");
  options.text("--index", "COLUMN", input_settings.table.index,
               "Use this column of a table as the names of its rows. Results keep those names.");
  options.choice(
      "--missing", input_settings.table.missing,
      {{"keep", io::Missing::kKeep}, {"drop", io::Missing::kDrop}, {"mean", io::Missing::kMean}},
      "What to do with a table's rows that have a NaN: keep them, drop them, or fill the gap with the column's mean.");
  options.flag("--triplets", input_settings.triplets,
               "Read tables of row, column and value, counted from 1, as sparse matrices. A fourth column is the "
               "imaginary part.");
  options.flag("--symmetric", input_settings.symmetric,
               "Complete a sparse matrix whose file holds one triangle, by mirroring it without conjugating.");
  options.flag("--stored", input_settings.stored,
               "Read values as they are stored: apply no scaling or palette, and do not turn no-data values into NaN.");
  options.value("--dims", "LETTERS", input_settings.dims, io::parse_dims,
                "Name the axes with letters from T, C, Z, Y and X, such as ZYX. This applies to every input file, "
                "or stack of them, with that many axes.");
  options.value("--spacing", "D,D,...[UNIT]", input_settings.spacing, parse_spacing,
                "The distance between elements along each spatial axis, such as 2,0.3,0.3um. This applies to every "
                "input file, or stack of them, with that many spatial axes.");
  options.value("--input-limit", "SIZE", input_settings.limit, parse_bytes,
                "The largest size that an input may have once it is decoded. Default: 16G, or 100 times the file's "
                "size if that is more.");
}

void JobOptions::declare_output(Options& options) {
  options.choice("--format", output_settings.format, io::format_choices(),
                 "The format to write. Default: the one that the file's extension names.");
  options.value("--range", "LO,HI|auto|1%,99%", output_settings.tone.range, io::parse_tone_range,
                "The values that become black and white in a picture.");
  options.choice("--colormap", output_settings.tone.colormap, io::colormap_choices(),
                 "Colour a picture of one channel.");
  options.count("--quality", output_settings.quality, 1, 100,
                "JPEG quality; default 90. WebP is lossless unless this is given.");
  options.value("--rate", "HZ", output_settings.sample_rate, parse_frequency,
                "The sample rate of an input that has none, such as 48000 or 2.4M.");
  options.choice("--bits", output_settings.sound_bits, Choices<int>{{"8", 8}, {"16", 16}, {"24", 24}, {"32", 32}},
                 "Write the samples of WAV, FLAC and SigMF as integers of this size.");
  options.text("--name", "NAME", output_settings.name,
               "The array's name in a .npz, .mat or .h5 file. Default: arr_0, A and data respectively.");
  options.choice(
      "--compress", output_settings.compression,
      Choices<io::Compression>{
          {"none", io::Compression::kNone}, {"deflate", io::Compression::kDeflate}, {"zstd", io::Compression::kZstd}},
      "How to compress HDF5, Zarr and TIFF. FITS and .npz take deflate too. Default: zstd for Zarr, and otherwise "
      "none.");
  options.value(
      "--chunks", "S", output_settings.chunks, [](const std::string& text) { return parse_indices(text, "xX,", 1); },
      "The shape of the chunks or tiles in HDF5, Zarr, FITS and TIFF, such as 64x256x256.");
  options.flag("--sparse", settings.sparse_outputs,
               "Write only the entries of a matrix that are not zero, to .mtx or .npz.");
  using enum io::MetadataRule;
  options.choice("--metadata", input_settings.metadata,
                 Choices<io::MetadataRule>{{"keep", kKeep}, {"no-gps", kNoPlace}, {"none", kNone}},
                 "keep also writes a camera's EXIF and XMP data. no-gps writes them without the GPS position. none "
                 "applies the colour profile, and writes no metadata.");
  options.flag("--no-header", output_settings.no_header, "Write a table without the names of its columns.");
}

void JobOptions::declare(Options& options) {
  options.value(
      "--backend", names_of(backend_choices(), "|"), settings.backend,
      [this](const std::string& text) {
        const BackendOption option = parse_choice(backend_choices(), text);
        if (std::exchange(backend_given, true) && option != settings.backend)
          refuse("it applies to the whole chain, but is given two values. To choose for one stage, use --variant");
        return option;
      },
      "Where to compute. kernel is gpukit's own GPU code, library is NVIDIA's, and gpu is the quicker of those two. "
      "auto also considers the CPU. Default: GPUKIT_BACKEND, or auto.");
  options.text("--device", "D", settings.device, "The GPU, by CUDA index, UUID or PCI bus id.");
  options.choice("--codec", settings.codec,
                 {{"auto", CodecOption::kAuto}, {"gpu", CodecOption::kGpu}, {"cpu", CodecOption::kCpu}},
                 "Where a job on the GPU decodes JPEG, and encodes JPEG and PNG. The pixels are the same.");
  options.flag("--verify", settings.verify,
               "Check the result against a double-precision reference; exit 3 on a mismatch.");
  options.count("--repeat", settings.repeat, 1, 1000000,
                "After a warm-up, compute N times on data that is already in memory, and report the median time.");
  options.count("--threads", settings.threads, 1, kMostThreads, "CPU threads. Default: all that this process may use.");
  options.value("--memory-limit", "SIZE", settings.memory_limit, parse_bytes,
                "The most GPU memory to use for arrays, such as 512M or 8G.");
  options.value("--host-memory-limit", "SIZE", settings.host_memory_limit, parse_bytes,
                "The most host memory (RAM) to use for arrays. Default: what this process may use.");
}

void JobOptions::settle(const Graph& graph) {
  output_settings.bare = input_settings.metadata == io::MetadataRule::kNone;
  input_settings.lists = graph.stages.size() == 1 && graph.stages[0].declaration->hints.lists_containers;
  output_settings.stages_take_rate =
      std::ranges::any_of(graph.stages, [](const Stage& stage) { return stage.declaration->hints.takes_rate; });
  settings.sample_rate = output_settings.stages_take_rate ? output_settings.sample_rate.value_or(0) : 0;
  if (!input_settings.dims.empty() || !input_settings.spacing.empty()) {
    settings.with_axes_given = [given = input_settings](Spec spec) {
      return io::with_axes_given(std::move(spec), given);
    };
  }
}

std::shared_ptr<Operand> JobOptions::open(const std::string& path, const InputUse& use, Job& job, const Workspace& host,
                                          std::vector<FileRead>& read) const {
  io::InputSettings own = use.option.empty() ? input_settings : io::InputSettings{.limit = input_settings.limit};
  if (own.dims.empty()) own.least_scale = use.least_scale;  // --dims may give the axes other meanings
  std::unique_ptr<Source> source = io::open_source(path, own, job, host);
  if (settings.sample_rate > 0 && use.option.empty()) io::require_same_rate(source->spec(), settings.sample_rate, path);
  read.push_back({io::split_part(path, job).first, source->unread});
  return std::make_shared<Operand>(path == "-" ? "standard input" : path, std::move(source));
}

}  // namespace gpukit
