#pragma once

#include "lib/ops/filter/design.hpp"
#include "lib/primitives/signal.hpp"

namespace gpukit {

struct RecursiveFilter {
  Cascade cascade;
  Decay decay;
  bool causal;  // otherwise a sweep backwards follows the one forwards
};

// The work on a whole signal, or on a tile of one.
struct FilterStretch {
  enum class Gives : std::uint8_t { kSamples, kForwardState, kBackwardState };

  Index begin;  // the input's rows that are filtered
  Index end;
  Index kept_begin = begin;  // those of them that are the result
  Index kept_end = end;
  Gives gives = Gives::kSamples;  // a state is state_size() x channels

  // The states from which the two sweeps start. One that is empty starts as at the end of a signal.
  std::vector<double> forward_start;
  std::vector<double> backward_start;
};

class FilterProblem final : public Problem {
 public:
  FilterProblem(const Spec& signal, size_t time_axis, std::shared_ptr<const RecursiveFilter> filter,
                FilterStretch stretch);

  [[nodiscard]] Cost cost(const Variant& variant) const override;
  [[nodiscard]] Step prepare(const Variant& variant, const Workspace& workspace) const override;
  [[nodiscard]] Check check(Inputs originals, const Array& result, const Workers& workers) const override;

  // A tile reads as much more as the filter remembers. Where that is too much, the fold carries the states instead.
  [[nodiscard]] std::vector<size_t> tile_axes() const override { return all_axes(output->rank()); }
  [[nodiscard]] Tile tile(const Box& box) const override;
  [[nodiscard]] std::optional<Fold> fold() const override;

 private:
  [[nodiscard]] Index rows() const { return stretch_.end - stretch_.begin; }
  [[nodiscard]] bool sweeps_backwards() const {
    return !filter_->causal && stretch_.gives != FilterStretch::Gives::kForwardState;
  }
  [[nodiscard]] bool keeps_all() const { return stretch_.kept_end - stretch_.kept_begin == rows(); }
  [[nodiscard]] Index chunk(bool on_gpu) const;

  template <class T>
  [[nodiscard]] Step prepare_as(const Workspace& workspace) const;

  std::shared_ptr<const RecursiveFilter> filter_;
  FilterStretch stretch_;
  size_t time_axis_;
  Index channels_;
};

template <class T>
void sweep_on_cpu(const FilterSweep<T>& sweep, const Workers& workers);

}  // namespace gpukit
