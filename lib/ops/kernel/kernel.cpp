#include "lib/ops/kernel/kernel.hpp"

#include <filesystem>

#include "lib/core/config.hpp"
#include "lib/cuda/compiler.hpp"
#include "lib/model/operation.hpp"

namespace gpukit::kernel {
namespace {

Spec result_of(const Spec& argument) {
  const Metadata& old = argument.metadata;
  return {argument.dtype,
          argument.shape,
          std::nullopt,
          {.dims = old.dims,
           .geometry = old.geometry,
           .sample_rate = old.sample_rate,
           .alpha = old.alpha,
           .bands = old.bands,
           .origin = {.record = old.origin.record}}};
}

class KernelProblem final : public Problem {
 public:
  KernelProblem(Task task, const Request& request) : task_(std::move(task)) {
    for (const Spec& input : request.inputs) inputs.push_back({input.dtype, input.shape});
    for (const Argument& argument : task_.arguments) {
      if (argument.is_result()) (output ? further.emplace_back() : output) = result_of(argument.spec);
    }
    keeps_records = true;
    if (!output && request.wanted.to_file) refuse("-o has nothing to hold, since no argument is out: or inout:.");
    if (request.dtype && (!output || !further.empty())) refuse("--dtype is for a single result.");
  }

  [[nodiscard]] Cost cost(const Variant& /*variant*/) const override {
    return {.bytes = footprint(), .scratch = static_cast<Index>(footprint())};
  }

  [[nodiscard]] Step prepare(const Variant& /*variant*/, [[maybe_unused]] const Workspace& workspace) const override {
    if constexpr (kWithCuda) return prepare_task(task_, workspace);
    return {};
  }

 private:
  Task task_;
};

class UserKernel final : public Operation {
 public:
  void declare(Options& options) override {
    options
        .add("-D,--define", "NAME[=VALUE]", "Define a macro. With --tune, NAME=A,B,C is a list to try.",
             [this](const std::string& text) { launch_.defines.push_back(text); })
        .repeats = true;
    options
        .add("-I,--include", "FOLDER", "Look for headers here too.",
             [this](const std::string& text) { folders_.push_back(text); })
        .repeats = true;
    options.text("--block", "X[xY[xZ]]", launch_.block,
                 "Threads in a block; a macro's name stands for its value. Default: the size of fullest occupancy. "
                 "With --tune, a list such as 64,128,16x16.");
    options.text("--grid", "X[xY[xZ]]", launch_.grid,
                 "Blocks. Default: enough for a thread to each element of the first result.");
    options.text("--shared", "BYTES", launch_.shared,
                 "Dynamic shared memory in a block, such as 4096, 48K or 4*TILE*TILE.");
    options.flag("--fast-math", fast_math_, "Compile with --use_fast_math.");
    options.flag("--tune", launch_.tune,
                 "Try every block and -D value on fresh inputs, check that the results agree, and rank them.");
    options.flag("--check", check_,
                 "Only compile the kernel, which needs no GPU and no arguments. Exit 0 if that works.");
    options.count("--arch", architecture_, 50, 999,
                  "What the file is checked for before a card starts. Default: 90. It runs as built for the card.");
  }

  // A previous result that no argument names is the first.
  Binding bind(std::vector<std::string> words, const Surroundings& around) override {
    if (words.empty())
      refuse("a kernel is needed, as in: gpukit kernel add.cu:add in:a.npy in:b.npy out:float32:1024 int32:1024");
    const size_t colon = words[0].find(':', words[0].rfind('/') + 1);
    path_ = words[0].substr(0, colon);
    name_ = colon == std::string::npos ? "" : words[0].substr(colon + 1);
    for (const std::string& word : std::span(words).subspan(1))
      arguments_.push_back(parse_argument(word == kPrevious ? "in:_" : word));
    if (around.previous == Surroundings::Previous::kPassed &&
        std::ranges::count(arguments_, kPrevious, &Argument::file) == 0)
      arguments_.insert(arguments_.begin(), parse_argument("in:_"));
    std::vector<std::string> files;
    for (Argument& argument : arguments_) {
      argument.input = files.size();
      if (argument.reads_file()) files.push_back(argument.file);
    }
    const auto results = static_cast<size_t>(std::ranges::count_if(arguments_, &Argument::is_result));
    return {
        .inputs = files, .unnamed_results = std::max<size_t>(results, 1) - 1, .directions = {.only_resolves = check_}};
  }

  void resolve(const Loader& load) override {
    configurations_ = configurations_of(launch_);
    std::vector<std::string> options{
        fmt::format("-I{}", std::filesystem::absolute(load.locate(path_)).parent_path().string())};
    for (const std::string& folder : folders_) options.push_back(fmt::format("-I{}", load.locate(folder)));
    if (fast_math_) options.emplace_back("--use_fast_math");
    source_ = std::make_unique<Source>(path_, load.text(path_), name_, options, check_);
    // A mistake in the file should show before one in the inputs, and with no GPU. Some that are tuned may fail,
    // unless all are to be checked.
    for (const Configuration& configuration : configurations_) {
      try {
        checked_ = &source_->build(configuration.defines, static_cast<int>(architecture_));
        if (!check_) return;
      } catch (const Error& error) {
        if (check_ || &configuration == &configurations_.back() || error.kind() != ErrorKind::kUsage) throw;
      }
    }
  }

  [[nodiscard]] std::unique_ptr<Problem> infer(const Request& request) const override {
    Task task{source_.get(), arguments_, configurations_, launch_.tune};
    for (Argument& argument : task.arguments) {
      if (argument.reads_file()) argument.spec = request.inputs[argument.input];
      argument.spec.nonzeros.reset();
    }
    require_fit(source_->name(), checked_->parameters, task.arguments);
    return std::make_unique<KernelProblem>(std::move(task), request);
  }

 private:
  std::string path_;
  std::string name_;
  std::vector<Argument> arguments_;
  LaunchOptions launch_;
  std::vector<std::string> folders_;
  bool fast_math_ = false;
  bool check_ = false;
  Index architecture_ = cuda::kUsualArchitecture;
  std::vector<Configuration> configurations_;
  std::unique_ptr<Source> source_;
  const Built* checked_ = nullptr;
};

}  // namespace
}  // namespace gpukit::kernel

namespace gpukit {

Declaration declare_kernel() {
  return {
      .name = "kernel",
      .summary =
          "Compile a CUDA kernel of your own, and run it on files. An argument is in:FILE, inout:FILE, out:DTYPE:SHAPE "
          "or DTYPE:VALUE.",
      .inputs = {"A"},
      .optional_inputs = 1,
      .words = "FILE.cu[:NAME] [ARGUMENT]...",
      .variants = {{"nvrtc", Backend::kKernel, "compiled for the card by NVRTC", 1, Library::kNvrtc}},
      .examples = {"kernel data/kernels/hello.cu --grid 2 --block 4", "kernel data/kernels/add.cu --check",
                   "kernel data/kernels/add.cu:add in:data/a.npy in:data/a.npy out:float32:1024 int32:1024 --block 256 "
                   "-o c.npy",
                   "gen normal --shape 2048x2048 then kernel data/kernels/transpose.cu out:float32:2048x2048 "
                   "int32:2048 --tune -D TILE=16,32 -D PAD=0,1 --block TILExTILE -o t.npy"},
      .hints = {.runs_user_code = true},
      .make = make_operation<kernel::UserKernel>,
  };
}

}  // namespace gpukit
