#include "lib/ops/convolve/complex.hpp"

#include "kernels/convolve/spectral.hpp"
#include "lib/arrays/comparison.hpp"
#include "lib/arrays/conversion.hpp"
#include "lib/arrays/statistics.hpp"
#include "lib/device/for_each.hpp"

namespace gpukit {
namespace {

Spec joined_parts(const Spec& parts) {
  return {floating_type(true, is_double(parts.dtype)), {parts.shape.begin(), parts.shape.end() - 1}};
}

class ComplexConvolution final : public Problem {
 public:
  ComplexConvolution(std::vector<std::unique_ptr<Problem>> parts, const Variant& host_variant, double magnitudes)
      : parts_(std::move(parts)), host_variant_(host_variant), magnitudes_(magnitudes) {
    inputs = {joined_parts(parts_[0]->inputs[0])};
    output = joined_parts(*parts_[0]->output);
  }

  [[nodiscard]] std::string refusal(const Variant& variant) const override {
    const std::string first = parts_.front()->refusal(variant);
    return first.empty() ? parts_.back()->refusal(variant) : first;
  }

  [[nodiscard]] Cost cost(const Variant& variant) const override {
    const Cost one = parts_[0]->cost(variant);
    if (parts_.size() == 1) return one;
    return {2 * one.bytes + footprint(), 2 * one.flops, 2 * one.launches + 1, 2 * one.scratch + output->bytes()};
  }

  [[nodiscard]] Step prepare(const Variant& variant, const Workspace& workspace) const override {
    std::vector<Step> steps;
    for (const auto& part : parts_) steps.push_back(part->prepare(variant, workspace));
    return
        [this, steps, second = workspace.scratch<std::byte>(steps.size() > 1 ? output->bytes() : 0)](const Run& run) {
          const Array input = borrowed(parts_[0]->inputs[0], run.input().card, run.input().data());
          const Array* const inputs = &input;
          for (size_t i = 0; i < steps.size(); ++i) {
            Array sums = borrowed(*parts_[i]->output, run.output.card, i == 0 ? run.output.data() : second.get());
            steps[i]({{&inputs, 1}, run.names, sums, run.workspace, run.result});
          }
          if (steps.size() == 1) return;
          visit_real(input.dtype(), [&]<class T>(T) {
            for_each(run.workspace, output->stored(),
                     AddTimesI<T>{run.output.data<Complex<T>>(), reinterpret_cast<const Complex<T>*>(second.get())});
          });
        };
  }

  // With two parts, their references vouch for a run of each on the CPU, and those vouch for the result.
  [[nodiscard]] Check check(Inputs originals, const Array& result, const Workers& workers) const override {
    Pool memory(obtain_host_memory);
    const Workspace host{workers, nullptr, &memory};
    const Array values = cast_array(*originals[0], inputs[0].dtype, host);
    const Array input = borrowed(parts_[0]->inputs[0], nullptr, values.data());
    const Array* const given = &input;
    if (parts_.size() == 1)
      return parts_[0]->check({&given, 1}, borrowed(*parts_[0]->output, nullptr, result.data()), workers);
    std::vector<Array> sums;
    double tolerance = 0;
    const double scale = std::max(magnitudes_ * statistics_of(values, workers).highest, smallest_normal(input.dtype()));
    for (const auto& part : parts_) {
      StepResult unused;
      part->prepare(host_variant_,
                    host)({{&given, 1}, {}, sums.emplace_back(host.allocate(*part->output)), host, unused});
      const Check check = part->check({&given, 1}, sums.back(), workers);
      if (!check.passed()) return check;
      tolerance += check.tolerance;
    }
    const auto error_at = [&](Index i) {
      const Exact expected(sums[0].at(2 * i).re - sums[1].at(2 * i + 1).re,
                           sums[0].at(2 * i + 1).re + sums[1].at(2 * i).re);
      return scaled_error(exact_at(result, i), expected, scale);
    };
    return {worst_error(output->stored(), 16, workers, error_at), tolerance};
  }

  [[nodiscard]] std::vector<size_t> tile_axes() const override { return all_axes(output->rank()); }

  [[nodiscard]] Tile tile(const Box& box) const override {
    Box both = box;
    both.begin.push_back(0);
    both.extent.push_back(2);
    Tile piece;
    std::vector<std::unique_ptr<Problem>> parts;
    for (const auto& part : parts_) parts.push_back(std::move((piece = part->tile(both)).problem));
    piece.inputs[0].begin.pop_back();
    piece.inputs[0].extent.pop_back();
    piece.problem = over_complex_parts(std::move(parts), host_variant_, magnitudes_);
    return piece;
  }

 private:
  std::vector<std::unique_ptr<Problem>> parts_;
  Variant host_variant_;
  double magnitudes_;
};

}  // namespace

std::unique_ptr<Problem> over_complex_parts(std::vector<std::unique_ptr<Problem>> parts, const Variant& host_variant,
                                            double magnitudes) {
  return std::make_unique<ComplexConvolution>(std::move(parts), host_variant, magnitudes);
}

}  // namespace gpukit
