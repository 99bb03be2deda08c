#pragma once

#include "kernels/resample/polyphase.hpp"
#include "lib/primitives/signal.hpp"

namespace gpukit {

// The new rate over the old, in lowest terms. Output m is the sum over k of x[k] h[m down - k up], where the low-pass h
// is SciPy's: a sinc of ten lobes on either side, under a Kaiser window with a beta of 5.
struct RateRatio {
  static constexpr Index kLobes = 10;
  static constexpr double kKaiserBeta = 5;
  Index up;
  Index down;

  [[nodiscard]] Index reach() const { return kLobes * std::max(up, down); }  // h is zero farther out

  // The inputs that an output reads.
  [[nodiscard]] Index first_input(Index output) const { return -floor_of(reach() - output * down); }
  [[nodiscard]] Index last_input(Index output) const { return floor_of(reach() + output * down); }

 private:
  [[nodiscard]] Index floor_of(Index position) const { return (position - modulo(position, up)) / up; }
};

// h[0] to h[reach()], made when a step first needs them. The tiles of one signal share them.
class LowPassWeights;

class ResampleProblem final : public Problem {
 public:
  // The arrays begin at these inputs and outputs of the whole signal.
  struct Offsets {
    Index input = 0;
    Index output = 0;
  };

  ResampleProblem(const Spec& signal, size_t time_axis, RateRatio ratio, Index outputs, Offsets offsets,
                  std::shared_ptr<LowPassWeights> weights);

  [[nodiscard]] Cost cost(const Variant& variant) const override;
  [[nodiscard]] Step prepare(const Variant& variant, const Workspace& workspace) const override;
  [[nodiscard]] Check check(Inputs originals, const Array& result, const Workers& workers) const override;
  [[nodiscard]] std::vector<size_t> tile_axes() const override { return all_axes(output->rank()); }
  [[nodiscard]] Tile tile(const Box& box) const override;

 private:
  [[nodiscard]] Index most_taps() const { return 2 * ratio_.reach() / ratio_.up + 1; }
  [[nodiscard]] Index team(bool on_gpu) const;

  template <class T>
  [[nodiscard]] Step prepare_as(const Workspace& workspace) const;

  size_t time_axis_;
  Index channels_;
  RateRatio ratio_;
  Offsets offsets_;
  std::shared_ptr<LowPassWeights> weights_;
};

// Here the team is all the weights of a phase, followed by zeros up to a multiple of kCpuTapsTogether.
constexpr Index kCpuTapsTogether = 8;
template <class T>
void resample_on_cpu(const Polyphase<T>& job, const Workers& workers);

}  // namespace gpukit
