#pragma once

#include "kernels/plot/ink.hpp"
#include "lib/model/operation.hpp"

namespace gpukit {

// Reduces the curves of a vector or a table to what the picture's writer needs to draw them.
class CurvesProblem final : public Problem {
 public:
  enum class Gives : std::uint8_t {
    kTable,   // of x and each curve's y, for a few points
    kLimits,  // the four numbers of PlotLimits, on the way to the next
    kInk,     // its bytes
  };

  // The curves' `table` and `rows` are filled in later. Without `limits`, the ink gets those of these points.
  CurvesProblem(const Spec& input, std::vector<CurvePoints> curves, bool joins, Gives gives,
                std::optional<PlotLimits> limits = std::nullopt);

  [[nodiscard]] Cost cost(const Variant& variant) const override;
  [[nodiscard]] Step prepare(const Variant& variant, const Workspace& workspace) const override;
  [[nodiscard]] Check check(Inputs originals, const Array& result, const Workers& workers) const override;
  [[nodiscard]] std::optional<Fold> fold() const override;

 private:
  [[nodiscard]] Index rows() const {
    return inputs[0].stored() * (is_complex(inputs[0].dtype) ? 2 : 1) / curves_[0].pitch;
  }
  [[nodiscard]] Index run_length() const { return std::max<Index>(256, rows() >> 16); }
  [[nodiscard]] CurvePoints curve_in(const Array& input, size_t number) const;
  [[nodiscard]] PlotLimits find_limits(const Array& input, const Workspace& place) const;

  std::vector<CurvePoints> curves_;
  bool joins_;
  Gives gives_;
  std::optional<PlotLimits> limits_;
};

}  // namespace gpukit
