#pragma once

#include "kernels/resize/resampling.hpp"
#include "lib/model/operation.hpp"

namespace gpukit {

enum class Resampling : std::uint8_t { kNearest, kArea, kBilinear, kBicubic, kLanczos };

// For one axis.
struct TapTable {
  std::vector<TapRun> runs;
  std::vector<double> weights;
};

// As Pillow makes it: when shrinking, the filter widens so that every input counts.
TapTable tap_table(Index length, Index out_length, Resampling resampling);

// Both passes at once. `down` reads the input and `across` writes the result; nothing lies between them.
template <class Sample>
void resize_on_cpu(const Resample<Sample>& down, const Resample<Filtered<Sample>>& across, const Workspace& workspace);

class ResizeProblem final : public Problem {
 public:
  ResizeProblem(const Spec& samples, Index height, Index width, Resampling resampling, std::optional<DType> rounded_to);

  [[nodiscard]] Cost cost(const Variant& variant) const override;
  [[nodiscard]] Step prepare(const Variant& variant, const Workspace& workspace) const override;
  [[nodiscard]] Check check(Inputs originals, const Array& result, const Workers& workers) const override;

 private:
  template <class Sample>
  [[nodiscard]] Step prepare_as(const Workspace& workspace) const;

  Resampling resampling_;
  Index channels_;
};

}  // namespace gpukit
