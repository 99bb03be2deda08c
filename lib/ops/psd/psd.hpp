#pragma once

#include "kernels/psd/welch.hpp"
#include "lib/fourier/spectrum.hpp"
#include "lib/primitives/signal.hpp"

namespace gpukit {

struct WelchSettings {
  Index length;
  Index hop;
  FftWindow window;
  double rate;
  Index all_frames;  // of the whole signal. A tile's result is its share of the mean over them.
};

// A table of frequencies x (1 + channels).
class PsdProblem final : public Problem {
 public:
  PsdProblem(const Spec& signal, size_t time_axis, const WelchSettings& settings);

  [[nodiscard]] std::string refusal(const Variant& variant) const override;
  [[nodiscard]] Cost cost(const Variant& variant) const override;
  [[nodiscard]] Step prepare(const Variant& variant, const Workspace& workspace) const override;
  [[nodiscard]] Check check(Inputs originals, const Array& result, const Workers& workers) const override;
  [[nodiscard]] std::optional<Fold> fold() const override;

 private:
  // How a variant divides the rows of all channels. It ends with `groups` x channels x length sums.
  struct Division {
    Index groups;
    Index rows_at_once;  // of a share in the fused kernel, and otherwise of a lot
    Index shares = 0;    // in the fused kernel
  };

  // Adds the powers of a signal's frames to those sums, which are zero.
  template <class T>
  using Summing = std::function<void(const WelchFrames<T>& frames, double* sums, const Workspace& place)>;

  template <class T>
  [[nodiscard]] WelchFrames<T> frames_in(const T* signal, const T* window) const {
    return {signal, is_complex(inputs[0].dtype), channels_, settings_.length, settings_.hop, frames_, window};
  }
  [[nodiscard]] Index rows() const { return frames_in<float>(nullptr, nullptr).rows(); }
  [[nodiscard]] Index width() const { return channels_ * settings_.length; }
  [[nodiscard]] Division division(Backend backend) const;

  template <class T>
  [[nodiscard]] Step prepare_as(Backend backend, const Workspace& workspace) const;
  [[nodiscard]] Summing<float> plan_fused(const Division& parts, const Workspace& workspace) const;
  template <class T>
  [[nodiscard]] Summing<T> plan_with_cufft(const Division& parts, const Workspace& workspace) const;
  template <class T>
  [[nodiscard]] Summing<T> plan_on_cpu(const Division& parts, const Workspace& workspace) const;

  WelchSettings settings_;
  size_t time_axis_;
  Index channels_;
  Index frames_;
};

}  // namespace gpukit
