#pragma once

#include "lib/ops/fft/fft.hpp"

namespace gpukit {

struct Framing {
  Index length;
  Index hop;
  FftWindow window;
  FftPart part;
};

// Frequencies x frames, and x channels if the signal has that axis. Frame t begins at sample t * hop.
class SpectrogramProblem final : public Problem {
 public:
  SpectrogramProblem(const Spec& signal, size_t time_axis, const Framing& framing);

  [[nodiscard]] std::string refusal(const Variant& variant) const override;
  [[nodiscard]] Cost cost(const Variant& variant) const override;
  [[nodiscard]] Step prepare(const Variant& variant, const Workspace& workspace) const override;
  [[nodiscard]] Check check(Inputs originals, const Array& result, const Workers& workers) const override;
  [[nodiscard]] std::vector<size_t> tile_axes() const override { return {1}; }
  [[nodiscard]] Tile tile(const Box& box) const override;

 private:
  [[nodiscard]] Index columns() const { return output->shape[1] * channels_; }
  [[nodiscard]] Index columns_at_once() const;

  template <class T>
  [[nodiscard]] Step prepare_fused(const std::shared_ptr<T>& window, const Workspace& workspace) const;
  template <class T>
  [[nodiscard]] Step prepare_staged(const std::shared_ptr<T>& window, const Workspace& workspace) const;

  Framing framing_;
  size_t time_axis_;
  Index channels_;
};

}  // namespace gpukit
