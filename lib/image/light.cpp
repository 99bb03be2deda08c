#include "lib/image/light.hpp"

#include "lib/arrays/comparison.hpp"
#include "lib/arrays/statistics.hpp"
#include "lib/device/for_each.hpp"
#include "lib/image/picture.hpp"

namespace gpukit {
namespace {

// The reference's own statement of sRGB, on the scale from 0 to 1.
double plain_decode(double value) {
  if (value < 0) return -plain_decode(-value);
  return value <= 0.04045 ? value / 12.92 : std::pow((value + 0.055) / 1.055, 2.4);
}

double plain_encode(double light) {
  if (light < 0) return -plain_encode(-light);
  return light <= 0.0031308 ? light * 12.92 : 1.055 * std::pow(light, 1 / 2.4) - 0.055;
}

Spec lit_spec(const Light& light, Spec samples, DType dtype) {
  if (light.kept_channels() < light.channels) samples.shape.back() = light.kept_channels();
  return samples.with(dtype);
}

class LitProblem final : public Problem {
 public:
  LitProblem(const Light& light, const Spec& samples, std::optional<DType> rounded_to, std::unique_ptr<Problem> inner,
             MakeProblem make, const Variant& reference)
      : light_(light), inner_(std::move(inner)), make_(std::move(make)), reference_(reference) {
    inputs = {samples};
    output = inner_->output;
    if (light.comes_back && rounded_to) output->dtype = *rounded_to;
  }

  [[nodiscard]] std::string refusal(const Variant& variant) const override { return inner_->refusal(variant); }

  [[nodiscard]] Cost cost(const Variant& variant) const override {
    constexpr double kPowerFlops = 400;
    Cost cost = inner_->cost(variant);
    cost.bytes += footprint() + inner_->footprint();
    cost.flops += light_.linear ? kPowerFlops * static_cast<double>(inputs[0].stored()) : 0;
    cost.launches += 2;
    cost.scratch += inner_->inputs[0].bytes() + (light_.comes_back ? inner_->output->bytes() : 0);
    return cost;
  }

  [[nodiscard]] Step prepare(const Variant& variant, const Workspace& workspace) const override {
    return [this, step = inner_->prepare(variant, workspace),
            lit = std::make_shared<Array>(workspace.allocate(inner_->inputs[0])),
            filtered = light_.comes_back ? std::make_shared<Array>(workspace.allocate(*inner_->output))
                                         : nullptr](const Run& run) {
      visit_sample(inputs[0].dtype, [&]<class Sample>(Sample) {
        using T = Filtered<Sample>;
        for_each(run.workspace, inputs[0].stored() / light_.channels,
                 ToLight<Sample>{light_, run.input().data<Sample>(), lit->data<T>()});
        const Array* const input = lit.get();
        step({{&input, 1}, run.names, filtered ? *filtered : run.output, run.workspace, run.result, run.clipped});
        if (filtered)
          for_each(run.workspace, output->stored() / light_.channels,
                   FromLight<T>{light_, filtered->data<T>(), run.target()});
      });
    };
  }

  // Alpha ties a pixel's channels together.
  [[nodiscard]] std::vector<size_t> tile_axes() const override {
    std::vector<size_t> axes = inner_->tile_axes();
    if (light_.alpha) std::erase(axes, inputs[0].rank() - 1);
    return axes;
  }

  [[nodiscard]] Tile tile(const Box& box) const override {
    Tile piece = inner_->tile(box);
    if (light_.alpha) piece.inputs[0].extent.back() = light_.channels;
    const auto make = [this, box](const Spec& samples, std::optional<DType> rounded_to) {
      return make_(inner_->inputs[0].with(samples.dtype), rounded_to)->tile(box).problem;
    };
    return {std::make_unique<LitProblem>(light_, Spec{inputs[0].dtype, piece.inputs[0].extent}, output->dtype,
                                         std::move(piece.problem), make, reference_),
            piece.inputs, piece.placement};
  }

  // The inner problem's reference vouches for a run of it in double precision, which then vouches for the result.
  [[nodiscard]] Check check(Inputs originals, const Array& result, const Workers& workers) const override {
    Pool memory(obtain_host_memory);
    const Workspace host{workers, nullptr, &memory};
    const Array lit = plainly_lit(*originals[0], host);
    const Array* const input = &lit;
    if (!light_.comes_back) {
      const Check check = inner_->check({&input, 1}, result, workers);
      return {check.error, 4 * check.tolerance};
    }
    const std::unique_ptr<Problem> exact = make_(lit.spec, std::nullopt);
    Array expected = host.allocate(*exact->output);
    StepResult unused;
    exact->prepare(reference_, host)({{&input, 1}, {}, expected, host, unused});
    if (const Check check = exact->check({&input, 1}, expected, workers); !check.passed()) return check;
    return compare(result, expected, statistics_of(lit, workers), workers);
  }

 private:
  [[nodiscard]] Array plainly_lit(const Array& picture, const Workspace& host) const {
    Array lit = host.allocate(lit_spec(light_, {picture.dtype(), picture.shape()}, DType::kFloat64));
    for (Index i = 0; i < lit.spec.stored(); ++i) {
      const Index first = i / light_.kept_channels() * light_.channels;
      const Index channel = i % light_.kept_channels();
      double& value = lit.data<double>()[i] = picture.at(first + channel).re;
      if (channel == light_.colours()) continue;
      if (light_.linear) value = plain_decode(value / light_.white) * light_.white;
      if (light_.alpha) value *= picture.at(first + light_.colours()).re / light_.white;
    }
    return lit;
  }

  // A colour's error counts by its opacity, and by the slope of sRGB's curve, which is at most 12.92.
  [[nodiscard]] Check compare(const Array& result, const Array& expected, const Statistics& values,
                              const Workers& workers) const {
    const Statistics sums = statistics_of(expected, workers);
    const double white = light_.white;
    const double scale = std::max({white, values.highest, -values.lowest, sums.highest, -sums.lowest});
    const auto error_at = [&](Index index) {
      const Index channel = index % light_.channels;
      const double alpha =
          light_.alpha && light_.gain != 0 ? expected.at(index - channel + light_.colours()).re / light_.gain : white;
      if (channel == light_.colours()) return stored_error(result, index, alpha, scale);
      if (std::abs(alpha) < 1e-5 * white) return 0.0;
      const double straight = expected.at(index).re * white / alpha;
      const double colour = light_.linear ? plain_encode(straight / white) * white : straight;
      return stored_error(result, index, colour,
                          std::max(scale, std::abs(straight)) * (light_.linear ? 12.92 : 1) * white / std::abs(alpha));
    };
    return {worst_error(result.spec.stored(), 64, workers, error_at),
            256 * epsilon_of(filtered_type(inputs[0].dtype)) + 1e-11};  // the second term is for positions
  }

  Light light_;
  std::unique_ptr<Problem> inner_;
  MakeProblem make_;
  Variant reference_;
};

}  // namespace

void declare_linear(Options& options, bool& linear) {
  options.flag("--linear", linear, "Treat the values as sRGB, and work in linear light.");
}

Light light_of(const Request& request, bool linear) {
  const Spec& input = request.inputs[0];
  const Metadata& meaning = input.metadata;
  const bool has_white = meaning.levels.depth || is_floating(input.dtype);
  if (linear && !has_white)
    refuse("--linear takes uint8, uint16, or floats from 0 to 1, but {} is {}.", request.names[0],
           name_of(input.dtype));
  const bool alpha = meaning.alpha && has_white;
  return {
      .channels = alpha ? input.shape.back() : 1, .alpha = alpha, .linear = linear, .white = meaning.levels.white()};
}

std::unique_ptr<Problem> in_light(const Light& light, const Spec& samples, std::optional<DType> rounded_to,
                                  const MakeProblem& make, const Variant& reference) {
  if (!light.alpha && !light.linear) return make(samples, rounded_to);
  auto inner =
      make(lit_spec(light, samples, filtered_type(samples.dtype)), light.comes_back ? std::nullopt : rounded_to);
  return std::make_unique<LitProblem>(light, samples, rounded_to, std::move(inner), make, reference);
}

}  // namespace gpukit
