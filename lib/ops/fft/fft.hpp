#pragma once

#include "lib/fourier/spectrum.hpp"
#include "lib/fourier/transform.hpp"
#include "lib/model/operation.hpp"

namespace gpukit {

enum class FftNorm : std::uint8_t { kBackward, kOrtho, kForward };

// The options, with every default filled in.
struct FftSettings {
  std::vector<size_t> axes;  // a real transform halves the last of these
  Shape lengths;             // one for each of the axes
  bool inverse = false;
  bool real = false;
  bool shift = false;
  bool double_precision = false;
  FftNorm norm = FftNorm::kBackward;
  FftWindow window = FftWindow::kNone;
  FftPart part = FftPart::kComplex;
};

class FftProblem final : public Problem {
 public:
  FftProblem(const Spec& input, FftSettings settings);

  [[nodiscard]] std::string refusal(const Variant& variant) const override;
  [[nodiscard]] Cost cost(const Variant& variant) const override;
  [[nodiscard]] Step prepare(const Variant& variant, const Workspace& workspace) const override;
  [[nodiscard]] Check check(Inputs originals, const Array& result, const Workers& workers) const override;
  [[nodiscard]] std::vector<size_t> tile_axes() const override;
  [[nodiscard]] Tile tile(const Box& box) const override;

 private:
  // Whether the input is exactly the half spectrum of the result, with nothing to do before or after the transform.
  [[nodiscard]] bool is_plain_real_inverse() const;

  template <class T>
  [[nodiscard]] Step prepare_as(bool own_kernel, const Workspace& workspace) const;

  FftSettings settings_;
  Shape padded_;  // the input's shape with the transform's lengths
};

}  // namespace gpukit
