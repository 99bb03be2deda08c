#include "lib/engine/execution.hpp"

#include "lib/arrays/conversion.hpp"
#include "lib/engine/transfer.hpp"
#include "lib/system/stopwatch.hpp"

namespace gpukit {
namespace {

// Conversions that run together, and the count of the values that they clip.
class Casts {
 public:
  explicit Casts(const Workspace& workspace) : workspace_(workspace) {}

  // The array that will hold `from` as `dtype` once run() has been called.
  SharedArray add(const SharedArray& from, DType dtype) {
    if (from->dtype() == dtype) return from;
    const Spec spec = from->spec.with(dtype);
    auto to =
        std::make_shared<Array>(Array{spec, workspace_.card, workspace_.allocate_bytes(spec.value_bytes()), from->csr});
    casts_.push_back({from->data(), from->dtype(), to->data(), dtype, spec.stored()});
    counter();
    return to;
  }

  unsigned long long* counter() {
    if (!counter_) counter_ = workspace_.scratch<unsigned long long>(1);
    return counter_.get();
  }

  void reset() const {
    if (counter_) workspace_.zero(counter_.get(), sizeof *counter_);
  }

  void run() const {
    for (const Cast& cast : casts_) {
      if (workspace_.card != nullptr) {
        workspace_.stream->cast(cast, counter_.get());
      } else {
        *counter_ += cast_values(cast, workspace_.workers);
      }
    }
  }

  [[nodiscard]] Index clipped() const {
    unsigned long long count = 0;
    if (counter_) workspace_.get(&count, counter_.get(), sizeof count);
    return static_cast<Index>(count);
  }

 private:
  const Workspace& workspace_;
  std::vector<Cast> casts_;
  std::shared_ptr<unsigned long long> counter_;
};

double time_once(const Workspace& workspace, const std::function<void()>& work) {
  workspace.workers.check_cancelled();
  if (workspace.card != nullptr) return workspace.stream->time(work);
  const Stopwatch watch;
  work();
  return watch.seconds();
}

}  // namespace

Execution::Outcome Execution::run(const std::vector<SharedArray>& inputs, const Workspace& workspace, StepResult& told,
                                  RunCounters& counters) const {
  const EnqueuingScope enqueuing(workspace);
  Casts before(workspace);
  std::vector<SharedArray> converted;
  std::vector<const Array*> arguments;
  for (size_t i = 0; i < inputs.size(); ++i)
    arguments.push_back(converted.emplace_back(before.add(inputs[i], problem.inputs[i].dtype)).get());

  const auto allocate = [&](size_t result, const Spec& spec) {
    std::optional<Array> offered = place_for ? place_for(result, spec) : std::nullopt;
    return offered ? std::move(*offered) : workspace.allocate(spec);
  };
  const auto output =
      std::make_shared<Array>(problem.output && !problem.forwards ? allocate(0, *problem.output) : Array());
  Outcome outcome{problem.forwards ? converted[0] : output};
  Casts after(workspace);
  if (problem.output && !problem.length_varies) outcome.result = after.add(outcome.raw, result_type);
  unsigned long long* const clipped = Target{.type = output->dtype()}.rounds() ? after.counter() : nullptr;

  bool has_work = !problem.forwards && (!problem.output || element_count(problem.output->shape) > 0);
  std::vector<Array> further;
  for (const std::optional<Spec>& spec : problem.further) {
    further.push_back(spec ? allocate(further.size() + 1, *spec) : Array());
    has_work |= spec && spec->stored() > 0;
  }
  std::exception_ptr declined;  // finding the values unfit takes time too, which counts
  const Span computing(counters.timeline, "compute");
  const auto work = [&] {
    told = {};
    before.reset();
    before.run();
    after.reset();
    if (problem.length_varies) output->spec = *problem.output;
    try {
      if (has_work) step({arguments, names, *output, workspace, told, clipped, further, other_cards, repeat});
      after.run();
    } catch (const Declined&) {
      declined = std::current_exception();
    }
  };
  const double first = time_once(workspace, work);
  if (before.clipped() > 0)
    fail(ErrorKind::kAnswer,
         "an input has values that overflow int64. Convert it first, with: convert --dtype float64");
  std::vector<double> times;
  for (Index i = 0; i < repeat; ++i) times.push_back(time_once(workspace, work));
  counters.compute += times.empty() ? first : median(times);
  if (declined) std::rethrow_exception(declined);
  if (problem.length_varies) {
    outcome.result = after.add(outcome.raw, result_type);
    after.reset();
    after.run();
  }
  counters.clipped += after.clipped();
  for (Array& array : further)
    outcome.further.push_back(array.buffer ? std::make_shared<Array>(std::move(array)) : nullptr);
  return outcome;
}

Check Execution::check(std::vector<SharedArray> originals, const Outcome& outcome, const Workspace& host) const {
  // A list that came out empty may have left something out, so it is checked like any other.
  if (problem.output && element_count(problem.output->shape) == 0) return {};
  originals.insert(originals.end(), outcome.further.begin(), outcome.further.end());
  originals.push_back(outcome.raw);
  RunCounters uncounted;
  std::vector<const Array*> arrays;
  for (SharedArray& array : originals) {
    if (array->card != nullptr) array = std::make_shared<Array>(download(*array, host, uncounted));
    arrays.push_back(array.get());
  }
  return problem.check(std::span(arrays).first(arrays.size() - 1), *arrays.back(), host.workers);
}

void record_check(const Check& check, Index elements, StageReport& report) {
  report.checks.add(check, elements);
  if (check.passed()) return;
  fail(ErrorKind::kAnswer,
       "{} ({}) differs from the reference by {:.3g}, where {:.3g} is allowed. Try another --backend.",
       report.declaration->name, report.variant->name, check.error, check.tolerance);
}

Index resident_bytes(const Problem& problem, const std::vector<DType>& input_types, DType result_type) {
  auto bytes = static_cast<Index>(problem.footprint());
  const auto add_twin = [&](const Spec& spec, DType dtype) {
    bytes += dtype == spec.dtype ? 0 : spec.with(dtype).value_bytes();
  };
  for (size_t i = 0; i < input_types.size(); ++i) add_twin(problem.inputs[i], input_types[i]);
  if (problem.output) add_twin(*problem.output, result_type);
  return bytes;
}

}  // namespace gpukit
