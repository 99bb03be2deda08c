// The interface between the engine and the operations. docs/architecture.md shows how to add one.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>

#include "kernels/common/target.hpp"
#include "lib/core/facts.hpp"
#include "lib/core/options.hpp"
#include "lib/core/workspace.hpp"

namespace gpukit {

enum class Backend : std::uint8_t { kKernel, kLibrary, kCpu };

constexpr std::string_view name_of(Backend backend) {
  return backend == Backend::kKernel ? "kernel" : backend == Backend::kLibrary ? "library" : "cpu";
}

// One implementation of an operation.
struct Variant {
  std::string_view name;
  Backend backend;
  std::string_view summary;
  double efficiency = 1;  // the share of the processor's peak rates that it reaches; it only steers the choice
  Library library = Library::kNone;
  std::string_view fallback = {};  // takes the values that this one declines, even if this one was asked for by name

  [[nodiscard]] bool on_gpu() const { return backend != Backend::kCpu; }
};

struct Cost {
  double bytes = 0;  // moved to and from memory
  double flops = 0;
  double launches = 1;
  Index scratch = 0;     // bytes held beside inputs and output
  bool counted = false;  // the flops are the textbook count, fit to report a rate from, and not a guess
  double delay = 0;      // seconds on a GPU that these rates do not account for
};

using Inputs = std::span<const Array* const>;

// A further card that --devices has named, with the inputs on it.
struct Share {
  Workspace workspace;
  std::vector<const Array*> inputs;
};

// What a step may do beyond its variant's own work, and what it then did.
struct Leeway {
  std::vector<Backend> backends;  // that the user allows
  std::string_view used;          // the variant whose method gave the result, if another's
  std::string shortfall;          // the error to give once the result has been written all the same
};

// One execution of a step. All arrays are in the workspace's place, with the types that the Problem asked for.
struct Run {
  Inputs inputs;
  std::span<const std::string> names;  // of the inputs, for messages
  Array& output;
  const Workspace& workspace;
  Facts& result;
  unsigned long long* clipped = nullptr;  // in that place too; there is one if the output is uint8 or uint16
  std::span<const Share> others = {};
  Leeway* leeway = nullptr;
  Index repeat = 0;  // the runs that follow the first on the same inputs

  // A boolean output takes 0 and 1 as bytes.
  [[nodiscard]] Target target() const {
    return {output.data(), output.dtype() == DType::kBool ? DType::kUint8 : output.dtype(), clipped};
  }
  [[nodiscard]] const Array& input(size_t index = 0) const { return *inputs[index]; }
  [[nodiscard]] StreamHandle stream() const { return workspace.stream->handle(); }
};

// Owns its plans and scratch, leaves its inputs intact, and on a GPU need only enqueue its work.
// It may refer to its Problem, which outlives it. It is not run for an output without elements.
using Step = std::function<void(const Run&)>;

// The outcome of a comparison with the reference.
struct Check {
  double error = 0;
  double tolerance = 0;

  [[nodiscard]] bool passed() const { return error <= tolerance; }  // false for NaN
};

class Problem;

// The smaller problem that gives one box of a result, and the boxes of the inputs that it reads.
// On the first axis, an input box may reach past either end, and then wraps round.
struct Piece {
  std::unique_ptr<Problem> problem;
  std::vector<Box> inputs;
};

// An operation applied to inputs of known shapes and types. It is valid by construction, and immutable.
class Problem {
 public:
  virtual ~Problem() = default;

  std::vector<Spec> inputs;    // as the step wants them; the engine converts
  std::optional<Spec> output;  // none for a command that only reports
  bool forwards = false;       // the result is the first input, so there is no step
  bool length_varies = false;  // the output's first extent is only a bound, which the step lowers
  bool exact_pixels = false;   // its inputs must be decoded as every other program decodes them
  Index band_rows = 0;         // if not 0, it has no input, and pieces of so many rows may go to the sink one by one
  bool keeps_records = false;  // the output's origin.record holds
  std::string listing;         // what to print, if its operation lists
  std::string note;            // for the user, if something had to be assumed

  // Why the variant cannot take this problem; empty if it can.
  [[nodiscard]] virtual std::string refusal(const Variant& /*variant*/) const { return {}; }

  [[nodiscard]] virtual Cost cost(const Variant& /*variant*/) const { return {.bytes = footprint()}; }
  [[nodiscard]] virtual Step prepare(const Variant& variant, const Workspace& workspace) const = 0;

  // Compares with a reference that shares no code with the variants. Host arrays; inputs in their original types.
  // Only a plain command may go without.
  [[nodiscard]] virtual Check check(Inputs /*originals*/, const Array& /*result*/, const Workers& /*workers*/) const {
    refuse("this command has no reference for --verify.");
  }

  // For problems larger than the card: the output axes that may be cut, and the piece for a box so cut.
  [[nodiscard]] virtual std::vector<size_t> cuttable_axes() const { return {}; }
  [[nodiscard]] virtual Piece piece(const Box& /*box*/) const { return {}; }

  // The bytes of inputs and output.
  [[nodiscard]] double footprint() const;
};

struct Request {
  std::vector<Spec> inputs;
  std::vector<std::string> names;  // of the inputs, for messages
  std::optional<DType> dtype;      // the stage's --dtype; the engine converts if the output is of another type
  bool ends_chain = false;
  bool to_file = false;
  bool to_picture = false;          // the result goes straight to a picture format
  bool seen = false;                // it does so, or only by way of operations that keep its looks
  std::optional<DType> rounded_to;  // uint8 or uint16, if the engine is about to round the output; the step may do it

  [[nodiscard]] bool wants_double() const { return dtype && is_double(*dtype); }
  [[nodiscard]] std::string describe_input(size_t i) const { return names[i] + " is " + describe(inputs[i].shape); }

  // The first input's axes that --axes means. Negative ones count from the end.
  [[nodiscard]] std::vector<size_t> resolve_axes(const std::vector<Index>& axes) const;
};

// What an operation may ask of its job. The files are small ones that options name.
struct Loader {
  std::function<Array(const std::string& path)> array;       // dense, on the host
  std::function<std::string(const std::string& path)> text;  // with plain line ends; of a PNG, its location
  std::function<std::string(const std::string& path)> locate;
  std::string cache_folder;  // empty if there is none
};

// In place of a file, this names the previous stage's result.
constexpr std::string_view kPrevious = "_";

// A command with its options.
class Operation {
 public:
  virtual ~Operation() = default;

  virtual void declare(Options& /*options*/) {}

  // Takes what is its own from the words that are not options, and returns the inputs. With `fed` there is a previous
  // result; if that is not among them, it comes first.
  virtual std::vector<std::string> take_words(std::vector<std::string> words, bool /*fed*/) { return words; }

  // Called once, after the options are set.
  virtual void resolve(const Loader& /*load*/) {}

  // The file for the result's "history", if one was asked for.
  [[nodiscard]] virtual std::string history_path() const { return {}; }

  // Whether it was asked to print its problem's listing, and run nothing.
  [[nodiscard]] virtual bool lists() const { return false; }

  // One that makes a sequence is run once a frame, after that is selected.
  [[nodiscard]] virtual std::optional<Index> frames() const { return {}; }
  virtual void select_frame(Index /*frame*/) {}

  // All validation, before any device exists. Called from many threads in a batch.
  [[nodiscard]] virtual std::unique_ptr<Problem> infer(const Request& request) const = 0;
};

// A job for `gpukit bench`, in the words of the command line. "{n}" stands for each of the sizes.
struct Sample {
  std::vector<Index> sizes;
  std::vector<std::string> inputs;  // arguments of `gen`
  std::string options;              // and the words before the inputs
};

// All that the rest of the program knows of an operation.
struct Declaration {
  std::string_view name;
  std::string_view summary;
  std::vector<std::string_view> inputs;
  size_t optional_inputs = 0;
  std::string_view words;  // as the help shows them, if take_words() checks them in place of `inputs`
  std::vector<Variant> variants;
  std::vector<std::string_view> examples;
  Sample sample;
  bool plain = false;           // computes nothing worth a GPU, and ignores --backend
  bool splits = false;          // takes --devices
  bool quiet = false;           // its result is for the report, and not worth a line on the terminal
  bool reports_only = false;    // makes no array, so it ends its chain
  bool text_first = false;      // its first word may begin with a dash
  bool runs_user_code = false;  // which may print, hang or fault, so it gets a process of its own
  bool keeps_looks = false;     // it only moves or blends pixels, so a picture stays what it was
  std::function<std::unique_ptr<Operation>()> make;
};

template <class T>
std::unique_ptr<Operation> make_operation() {
  return std::make_unique<T>();
}

using Catalogue = std::vector<Declaration>;

}  // namespace gpukit
