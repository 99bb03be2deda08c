// A command as the rest of the program sees it. docs/architecture.md shows how to add one.
#pragma once

#include "lib/model/options.hpp"
#include "lib/model/problem.hpp"

namespace gpukit {

// What a stage's results are for.
struct Wanted {
  bool ends_chain = false;  // no later stage reads the main result
  bool to_file = false;
  bool to_picture = false;          // it goes straight to picture files, and nowhere else
  bool seen = false;                // it ends in picture files, and later stages only move or blend its pixels
  std::optional<DType> rounded_to;  // uint8 or uint16, if the engine is about to round it; the step may do that itself
  std::vector<bool> further;        // for each further result, whether anything reads it
};

// All that a Problem may depend on, besides the operation's options.
struct Request {
  std::vector<Spec> inputs;
  std::vector<std::string> names;  // of the inputs, for messages
  std::optional<DType> dtype;      // the stage's --dtype; the engine converts if the output is of another type
  Wanted wanted;
  std::vector<SharedArray> option_arrays;  // those that Binding names; dense, and on the host
  std::vector<Backend> backends;           // to which a step may hand its work
  Index frame = 0;                         // of a sequence
  double sample_rate = 0;                  // of an input that has none of its own; 0 if the user gave none
  bool keeps_factors = false;  // the first input is the same in every run, and the step lasts, with its workspace

  [[nodiscard]] bool wants_double() const { return dtype && is_double(*dtype); }
  [[nodiscard]] std::string describe_input(size_t i) const { return names[i] + " is " + describe(inputs[i].shape); }
};

// In place of a file, this names the previous stage's result.
constexpr std::string_view kPrevious = "_";

// What a stage's words can refer to, besides files.
struct Surroundings {
  enum class Previous : std::uint8_t {
    kNone,
    kOffered,  // it has a name, so the stage takes it only if it lacks an input
    kPassed,
  };

  Previous previous = Previous::kNone;
  std::vector<std::string> names;  // of earlier results
};

// What a stage's options ask of the command line, rather than of the engine.
struct Directions {
  std::string history;          // the file for the fact "history", which is written even if the stage fails
  bool emits_code = false;      // print the problem's listing, and run nothing
  bool only_resolves = false;   // end once the options and the files that they name are found to be sound
  std::optional<Index> frames;  // run the chain once for each

  // If set, a picture that only this stage reads may be decoded smaller, down to this share of its sides. Its Spec then
  // has a ReducedSize.
  std::function<double(const Shape& picture)> least_scale;
};

// What a stage reads and makes. An array is named by a file, by an earlier result, or by kPrevious.
struct Binding {
  std::vector<std::string> inputs;         // if the previous result is due and not among them, it is put first
  std::vector<std::string> option_arrays;  // small ones, whose values infer() needs
  size_t unnamed_results = 0;              // further results that have no names, and go wherever the main one goes
  std::vector<std::string> extra_results;  // further results that only these words bring, and only -o NAME=FILE writes
  Directions directions;
};

// Small files that options name.
struct Loader {
  std::function<std::string(const std::string& path)> text;  // with plain line ends; of a PNG, its location
  std::function<std::string(const std::string& path)> locate;
  std::string cache_folder;  // empty if there is none
};

// A command with its options. The first three methods are called once, in this order.
class Operation {
 public:
  virtual ~Operation() = default;

  virtual void declare(Options& /*options*/) {}

  // Takes the words that are not options.
  virtual Binding bind(std::vector<std::string> words, const Surroundings& /*around*/) { return {std::move(words)}; }

  // Checks the options against each other, and reads the files that they name.
  virtual void resolve(const Loader& /*load*/) {}

  // All validation, before any device exists. Called from many threads in a batch.
  [[nodiscard]] virtual std::unique_ptr<Problem> infer(const Request& request) const = 0;
};

// A job for `gpukit bench`, in the words of the command line. "{n}" stands for each of the sizes.
struct BenchCase {
  std::vector<Index> sizes;
  std::vector<std::string> inputs;  // arguments of `gen`
  std::string options;              // and the words before the inputs
};

// Only cmd/ reads these.
struct CommandHints {
  bool quiet = false;             // its facts are for the report, and not worth a line on the terminal
  bool reports_only = false;      // it makes no array, so it ends its chain
  bool text_first = false;        // its first word may begin with a dash
  bool runs_user_code = false;    // which may print, hang or fault, so it gets a process of its own
  bool takes_devices = false;     // --devices gives its step other cards
  bool takes_rate = false;        // it reads Request::sample_rate, so --rate is not only for the outputs
  bool lists_containers = false;  // a file of several arrays is listed, where another command would refuse it
};

struct Declaration {
  std::string_view name;
  std::string_view summary;
  std::vector<std::string_view> inputs;  // by the names that the help gives them
  size_t optional_inputs = 0;
  std::string_view words;                 // as the help shows them, if bind() checks them in place of `inputs`
  std::vector<std::string_view> results;  // their names, the main one first, if there are several
  std::vector<Variant> variants;
  std::vector<std::string_view> examples;
  BenchCase bench;
  bool plain = false;        // it computes nothing worth a GPU, and ignores --backend
  bool keeps_looks = false;  // it only moves or blends pixels, so a picture stays what it was
  bool stacks = false;       // it joins its inputs along a new axis, which --dims and --spacing may describe
  CommandHints hints;
  std::function<std::unique_ptr<Operation>()> make;
};

template <class T>
std::unique_ptr<Operation> make_operation() {
  return std::make_unique<T>();
}

using Catalogue = std::vector<Declaration>;

}  // namespace gpukit
