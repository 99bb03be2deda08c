#include "lib/core/comparison.hpp"
#include "lib/ops/catalogue.hpp"
#include "lib/signal/strided_copy.hpp"

namespace gpukit {
namespace {

Metadata meaning_of(const Request& request, size_t axis) {
  const Metadata& first = request.inputs[0].metadata;
  const size_t rank = request.inputs[0].rank();
  const auto all_share = [&](auto member) {
    return std::ranges::all_of(request.inputs,
                               [&](const Spec& input) { return input.metadata.*member == first.*member; });
  };
  Metadata metadata;
  metadata.stack = first.picture && axis == 0;
  metadata.picture = first.picture && axis == 2 && rank == 2;
  metadata.alpha =
      metadata.stack ? first.alpha : metadata.picture && (request.inputs.size() == 2 || request.inputs.size() == 4);
  const auto on_own_scale = [](const Spec& input) { return input.metadata.on_own_scale(); };
  if (all_share(&Metadata::depth) && std::ranges::all_of(request.inputs, on_own_scale)) metadata.depth = first.depth;
  if (first.picture && all_share(&Metadata::resolution)) metadata.resolution = first.resolution;
  if (axis == 1 && rank == 1 && all_share(&Metadata::sample_rate)) metadata.sample_rate = first.sample_rate;
  if (all_share(&Metadata::origin)) metadata.origin.record = first.origin.record;
  return metadata;
}

// The result is outer x inputs x inner.
class StackProblem final : public Problem {
 public:
  StackProblem(const Request& request, DType dtype, size_t axis) {
    Shape shape = request.inputs[0].shape;
    inputs.assign(request.inputs.size(), {dtype, shape});
    outer_ = element_count(std::span(shape).first(axis));
    inner_ = element_count(std::span(shape).subspan(axis));
    shape.insert(shape.begin() + static_cast<Index>(axis), std::ssize(inputs));
    output = {dtype, shape, std::nullopt, meaning_of(request, axis)};
    keeps_records = true;
  }

  [[nodiscard]] Step prepare(const Variant& /*variant*/, const Workspace& /*workspace*/) const override {
    return [this](const Run& run) {
      const Index size = size_of(output->dtype);
      for (Index i = 0; i < std::ssize(inputs); ++i) {
        copy_strided(run.input(i).data(), run.output.data() + i * inner_ * size, size,
                     {{outer_, inner_, inner_ * std::ssize(inputs)}, {inner_, 1, 1}}, run.workspace);
      }
    };
  }

  [[nodiscard]] Check check(Inputs originals, const Array& result, const Workers& workers) const override {
    const Index count = std::ssize(originals);
    const auto error_at = [&](Index i) {
      const Precise source = precise_at(*originals[i / inner_ % count], i / inner_ / count * inner_ + i % inner_);
      return copy_error(precise_at(result, i), is_floating(result.dtype()) ? Precise(Exact(source)) : source);
    };
    return {worst_error(result.spec.stored(), 4, workers, error_at), 0};
  }

 private:
  Index outer_;
  Index inner_;
};

class Stack final : public Operation {
 public:
  void declare(Options& options) override {
    options.count("--axis", axis_, -64, 64,
                  "Where the new axis goes. Default: 0. With -1, grey pictures become channels.");
  }

  std::vector<std::string> take_words(std::vector<std::string> words, bool fed) override {
    if (words.empty() && !fed) refuse("stack takes one array or more, as in: gpukit stack darks/*.tif -o darks.npy");
    return words;
  }

  [[nodiscard]] std::unique_ptr<Problem> infer(const Request& request) const override {
    const Spec& first = request.inputs[0];
    DType dtype = first.dtype;
    for (size_t i = 1; i < request.inputs.size(); ++i) {
      if (request.inputs[i].shape != first.shape)
        refuse("{} and {}, but all must have one shape.", request.describe_input(0), request.describe_input(i));
      if (request.inputs[i].metadata.origin.record != first.metadata.origin.record)
        refuse("{} and {} do not have the same fields.", request.names[0], request.names[i]);
      dtype = common_type(dtype, request.inputs[i].dtype);
    }
    const Index places = std::ssize(shape_of_elements(first)) + 1;
    if (axis_ < -places || axis_ >= places)
      refuse("{}, so --axis must be from {} to {}.", request.describe_input(0), -places, places - 1);
    return std::make_unique<StackProblem>(request, dtype, static_cast<size_t>(modulo(axis_, places)));
  }

 private:
  Index axis_ = 0;
};

}  // namespace

Declaration declare_stack() {
  return {
      .name = "stack",
      .summary = "Join arrays of one shape along a new axis.",
      .inputs = {"A"},
      .words = "A...",
      .variants = {{"strided", Backend::kKernel, "a word a thread", 0.8},
                   {"rows", Backend::kCpu, "on all threads", 0.8}},
      .examples = {"stack data/a.npy data/a.npy data/a.npy then eval 'median(x, axis=0)' -o median.npy"},
      .make = make_operation<Stack>,
  };
}

}  // namespace gpukit
