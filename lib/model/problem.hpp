// An operation applied to arrays of known shapes and types: how to run it, to check it, and to cut it into tiles.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>

#include "kernels/common/target.hpp"
#include "lib/core/error.hpp"
#include "lib/core/facts.hpp"
#include "lib/device/workspace.hpp"
#include "lib/model/variant.hpp"

namespace gpukit {

using Inputs = std::span<const Array* const>;

// What a step tells, apart from the arrays that it fills.
struct StepResult {
  Facts facts;               // for the report
  std::string_view variant;  // set if the step handed the work to another variant, having seen the values
  std::string shortfall;     // set if the result is to be written, but the job to fail with this message
};

// A further card that --devices has named, with copies of the inputs on it.
struct OtherCard {
  Workspace workspace;
  std::vector<const Array*> inputs;
};

// One execution of a step. All arrays are in the workspace's place, with the types that the Problem asked for.
struct Run {
  Inputs inputs;
  std::span<const std::string> names;  // of the inputs, for messages
  Array& output;
  const Workspace& workspace;
  StepResult& result;
  unsigned long long* clipped = nullptr;  // a counter in that place too; there is one if the output is uint8 or uint16
  std::span<Array> further = {};          // one for each of Problem::further; without a buffer if it is not wanted
  std::span<const OtherCard> other_cards = {};
  Index repeat = 0;  // the runs that follow the first on the same inputs

  // A boolean output takes 0 and 1 as bytes.
  [[nodiscard]] Target target() const {
    return {output.data(), output.dtype() == DType::kBool ? DType::kUint8 : output.dtype(), clipped};
  }
  [[nodiscard]] const Array& input(size_t index = 0) const { return *inputs[index]; }
  [[nodiscard]] StreamHandle stream() const { return workspace.stream->handle(); }
};

// Owns its plans and scratch, leaves its inputs intact, and on a GPU need only enqueue its work.
// It may refer to its Problem, which outlives it. It is not run if no result has elements.
using Step = std::function<void(const Run&)>;

// The outcome of a comparison with the reference.
struct Check {
  double error = 0;
  double tolerance = 0;
  std::optional<Index> checked;  // how many of the result's elements it covers, if not all

  [[nodiscard]] bool passed() const { return error <= tolerance; }  // false for NaN
};

// The checks of several parts of a result, as one.
class CheckTotal {
 public:
  void add(const Check& check, Index elements);

  [[nodiscard]] std::optional<Check> worst() const;  // relative to its tolerance; none if nothing was added
  [[nodiscard]] Index elements() const { return elements_; }

 private:
  std::optional<Check> worst_;
  Index checked_ = 0;
  Index elements_ = 0;
};

class Problem;

// The smaller problem that gives one box of a result, and the boxes of the inputs that it reads.
// An input's box may reach past either end of an axis, and then wraps round.
struct Tile {
  std::unique_ptr<Problem> problem;
  std::vector<Box> inputs;

  // All that the problem depends on besides its shapes, such as offsets. Tiles that agree in both share one step.
  // Without it, each tile's step is prepared anew.
  std::optional<Shape> placement;
};

// A reduction, tile by tile. The engine covers `domain` with boxes, and hands their results to `add` in order.
struct Fold {
  Shape domain;
  std::function<Tile(const Box&)> part;
  std::function<void(const Box&, const Array& partial)> add;  // on the host
  Step finish;                                                // on the host too; its Run has names, but no inputs

  // The result is the partial ones joined along their first axis. The engine joins them, in a file if need be, and
  // gives finish() an output that has only its Spec.
  bool appends = false;

  // If set, it is asked after each round of the tiles whether they must be visited once more. `part` may then give
  // other problems.
  std::function<bool()> again;

  // If set, the result has the domain's shape. After finish(), whose output has only its Spec, this gives the result's
  // tiles for the very same boxes. The scratch of `part` must cover them.
  std::function<Tile(const Box&)> map;

  [[nodiscard]] bool rereads() const { return again || map; }
};

// One of the simpler problems that together do the work of another.
struct Subproblem {
  std::unique_ptr<Problem> problem;
  std::vector<size_t> inputs;  // the other's inputs count from 0, and then the results of earlier subproblems
};

// Valid by construction, and immutable.
class Problem {
 public:
  virtual ~Problem() = default;

  std::vector<Spec> inputs;                  // as the step wants them; the engine converts
  std::optional<Spec> output;                // the main result; none for a command that only reports
  std::vector<std::optional<Spec>> further;  // the other results; none for one that is not wanted
  bool forwards = false;                     // the output is the first input, so there is no step
  bool length_varies = false;    // the step settles the output's first extent, which is only a bound, and its row names
  bool keeps_records = false;    // the results' origin.record holds
  bool reads_header = false;     // it depends on a file's keywords, so a batch must infer it anew for each file
  bool shares_launches = false;  // its step is small, and made of for_each_shared, so a batch launches several as one
  std::string listing;           // the code that it generates, if that was asked for
  std::string note;              // for the user, if something had to be assumed

  // Why the variant cannot take this problem; empty if it can.
  [[nodiscard]] virtual std::string refusal(const Variant& /*variant*/) const { return {}; }

  [[nodiscard]] virtual Cost cost(const Variant& /*variant*/) const { return {.bytes = footprint()}; }
  [[nodiscard]] virtual Step prepare(const Variant& variant, const Workspace& workspace) const = 0;

  // Called while a card starts, which leaves the host idle. It may begin work there that the step is likely to want, on
  // the inputs that `on_host` gives; null for one that does not exist yet. What it returns lives until the job ends.
  using HostInputs = std::function<std::shared_ptr<const Array>(size_t input)>;
  [[nodiscard]] virtual std::shared_ptr<void> begin_early(const HostInputs& /*on_host*/,
                                                          const Workers& /*workers*/) const {
    return nullptr;
  }

  // Compares with a reference that shares no code with the variants. Host arrays; inputs in their original types,
  // followed by the further results. Only a plain command may go without.
  [[nodiscard]] virtual Check check(Inputs /*originals*/, const Array& /*result*/, const Workers& /*workers*/) const {
    refuse("this command has no reference for --verify.");
  }

  // The three ways to run on arrays that are larger than memory. A problem that offers none needs them whole.
  // 1. The output's axes that may be cut, and the tile for a box so cut.
  [[nodiscard]] virtual std::vector<size_t> tile_axes() const { return {}; }
  [[nodiscard]] virtual Tile tile(const Box& /*box*/) const { return {}; }
  // 2. A fold with nothing added yet.
  [[nodiscard]] virtual std::optional<Fold> fold() const { return {}; }
  // 3. Problems that offer one of those two. The last gives the output.
  [[nodiscard]] virtual std::vector<Subproblem> expand() const { return {}; }

  // The bytes of inputs and results.
  [[nodiscard]] double footprint() const;
};

// 0 to rank - 1.
std::vector<size_t> all_axes(size_t rank);

}  // namespace gpukit
