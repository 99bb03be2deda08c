#include "lib/ops/find/in_planes.hpp"

#include "lib/image/array_parts.hpp"

namespace gpukit {
namespace {

class PlanesSearch final : public Problem {
 public:
  PlanesSearch(const Spec& stack, const std::vector<size_t>& axes, std::unique_ptr<Problem> inner)
      : planes_(stack.shape, axes), inner_(std::move(inner)), own_columns_(inner_->output->shape[1]) {
    inputs = {inner_->inputs[0], {stack.dtype, stack.shape}};
    output = {inner_->output->dtype,
              {inner_->output->shape[0] * planes_.count(), own_columns_ + std::ssize(planes_.outer())}};
    length_varies = true;
    for (const size_t axis : planes_.outer()) {
      const char letter = stack.metadata.dims[axis];
      axis_names_.push_back(letter == kUnnamedAxis ? fmt::format("axis{}", axis) : lower_case({&letter, 1}));
    }
  }

  [[nodiscard]] std::string refusal(const Variant& variant) const override { return inner_->refusal(variant); }

  [[nodiscard]] Cost cost(const Variant& variant) const override {
    const Cost one = inner_->cost(variant);
    const auto count = static_cast<double>(planes_.count());
    return {one.bytes * count, one.flops * count, one.launches * count,
            one.scratch + static_cast<Index>(inner_->footprint())};
  }

  [[nodiscard]] Step prepare(const Variant& variant, const Workspace& workspace) const override {
    return [this, step = inner_->prepare(variant, workspace)](const Run& run) {
      Array plane = run.workspace.allocate(inner_->inputs[1]);
      Rows all;
      bool limited = false;
      for (Index number = 0; number < planes_.count(); ++number) {
        planes_.gather(run.input(1), number, plane, run.workspace);
        run.result.facts = search(step, plane, run);
        limited |= holds(run.result.facts, "limited");
        append(all, std::get<Rows>(find_fact(run.result.facts, "matches")), number);
      }
      run.result.facts = merged(run.result.facts, {{"matches", all}, {"limited", limited}});
      if (all.values.empty())
        fail(ErrorKind::kAnswer, "{} was not found in any plane of {}.", run.names[0], run.names[1]);
      run.output.spec.shape[0] = std::ssize(all.values) / output->shape[1];
      const std::vector<Index> whole(all.values.begin(), all.values.end());
      run.workspace.put(run.output.data(),
                        is_floating(output->dtype) ? static_cast<const void*>(all.values.data()) : whole.data(),
                        run.output.spec.bytes());
    };
  }

  // The rows come plane by plane, and each plane's must pass as that picture's would.
  [[nodiscard]] Check check(Inputs originals, const Array& result, const Workers& workers) const override {
    Pool memory(obtain_host_memory);
    const Workspace host{workers, nullptr, &memory};
    Array plane = host.allocate(inner_->inputs[1]);
    const Array* const pictures[] = {originals[0], &plane};
    const Index width = output->shape[1];
    CheckTotal total;
    Index row = 0;
    for (Index number = 0; number < planes_.count(); ++number) {
      const std::vector<double> position = position_of(number);
      const auto is_here = [&] {
        return std::ranges::equal(position, all_axes(position.size()), {}, {}, [&](size_t i) {
          return result.at(row * width + own_columns_ + static_cast<Index>(i)).re;
        });
      };
      std::vector<double> own;
      for (; row < result.shape()[0] && is_here(); ++row) {
        for (Index column = 0; column < own_columns_; ++column) own.push_back(result.at(row * width + column).re);
      }
      planes_.gather(*originals[1], number, plane, host);
      const Array matches = borrowed({DType::kFloat64, {std::ssize(own) / own_columns_, own_columns_}}, nullptr,
                                     reinterpret_cast<std::byte*>(own.data()));
      total.add(inner_->check(pictures, matches, workers), 1);
    }
    return row < result.shape()[0] ? Check{1, 0} : total.worst().value_or(Check());
  }

 private:
  [[nodiscard]] Facts search(const Step& step, const Array& plane, const Run& run) const {
    const Array* const pictures[] = {&run.input(0), &plane};
    Array matches = run.workspace.allocate(*inner_->output);
    StepResult told;
    try {
      step({pictures, run.names, matches, run.workspace, told});
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kAnswer || told.facts.empty())
        throw;  // a plane without a match is no failure here
    }
    return told.facts;
  }

  [[nodiscard]] std::vector<double> position_of(Index number) const {
    std::vector<double> position(planes_.outer().size());
    for (size_t i = position.size(); i-- > 0; number /= inputs[1].shape[planes_.outer()[i]])
      position[i] = static_cast<double>(number % inputs[1].shape[planes_.outer()[i]]);
    return position;
  }

  void append(Rows& all, const Rows& found, Index number) const {
    all.columns = found.columns;
    all.columns.insert(all.columns.end(), axis_names_.begin(), axis_names_.end());
    const std::vector<double> position = position_of(number);
    for (auto row = found.values.begin(); row != found.values.end(); row += own_columns_) {
      all.values.insert(all.values.end(), row, row + own_columns_);
      all.values.insert(all.values.end(), position.begin(), position.end());
    }
  }

  ArrayParts planes_;
  std::unique_ptr<Problem> inner_;
  Index own_columns_;
  std::vector<std::string> axis_names_;
};

}  // namespace

std::unique_ptr<Problem> find_in_planes(const Request& request, const Inference& infer) {
  const Spec& stack = request.inputs[1];
  if (stack.metadata.dims.empty() || stack.metadata.picture()) return infer(request);
  if (request.wanted.to_picture)
    refuse("{} is a stack, but matches are drawn on one picture. Pick a plane with slice.", request.names[1]);
  const std::vector<size_t> axes = plane_axes(stack, request.names[1]);
  Request plane = request;
  plane.inputs[1] = part_spec(stack, axes);
  return std::make_unique<PlanesSearch>(stack, axes, infer(plane));
}

}  // namespace gpukit
