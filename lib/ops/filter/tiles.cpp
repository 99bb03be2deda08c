// The two ways to filter a signal that is larger than memory.
#include <map>
#include <utility>

#include "lib/ops/filter/filter.hpp"

namespace gpukit {
namespace {

// The kernel's scan once more, with tiles for chunks. A round runs every tile from rest, and then works out from the
// states that they end in where each truly starts. A filter that runs both ways takes a second round for the way back.
class CarriedTiles {
 public:
  CarriedTiles(const Spec& signal, size_t time_axis, std::shared_ptr<const RecursiveFilter> filter)
      : signal_(signal), time_axis_(time_axis), filter_(std::move(filter)) {}

  [[nodiscard]] Tile tile(const Box& box) const {
    const Index begin = box.begin[time_axis_];
    const Index end = begin + box.extent[time_axis_];
    const Index samples = signal_.shape[time_axis_];
    const Index reach = extension_of(filter_->cascade);  // a tile at an end may be shorter than that
    const Box read = during(box, time_axis_, std::max<Index>(begin - reach, 0), std::min(end + reach, samples));
    const Spec part{signal_.dtype, read.extent};
    FilterStretch stretch{begin - read.begin[time_axis_], end - read.begin[time_axis_]};
    stretch.gives = round_;
    if (round_ != FilterStretch::Gives::kSamples) stretch.kept_end = stretch.kept_begin;
    const auto known = tiles_.find(key_of(box));
    const auto start = [&](std::vector<double> States::* which) {
      std::vector<double> state = known != tiles_.end() ? known->second.*which : std::vector<double>();
      state.resize(static_cast<size_t>(filter_->cascade.state_size() * real_channels(part, time_axis_)));
      return state;
    };
    if (begin > 0) stretch.forward_start = start(&States::forward);
    if (end < samples) stretch.backward_start = start(&States::backward);
    return {std::make_unique<FilterProblem>(part, time_axis_, filter_, std::move(stretch)), {read}};
  }

  void add(const Box& box, const Array& state) {
    const double* const values = state.data<double>();
    ended_[key_of(box)] = {box.extent[time_axis_], {values, values + state.spec.stored()}};
  }

  // Returns whether another round is needed.
  bool end_round() {
    using enum FilterStretch::Gives;
    round_ == kForwardState ? carry(ended_.begin(), ended_.end(), &States::forward)
                            : carry(ended_.rbegin(), ended_.rend(), &States::backward);
    round_ = round_ == kForwardState && !filter_->causal ? kBackwardState : kSamples;
    return round_ != kSamples;
  }

 private:
  // The tiles of the same channels are neighbours, in the order of time.
  using Key = std::pair<Shape, Index>;
  struct States {
    std::vector<double> forward;
    std::vector<double> backward;
  };
  struct Ended {
    Index steps;
    std::vector<double> state;
  };

  [[nodiscard]] Key key_of(const Box& box) const {
    return {during(box, time_axis_, 0, 0).begin, box.begin[time_axis_]};
  }

  template <class Iterator>
  void carry(const Iterator& first, const Iterator& last, std::vector<double> States::* which) {
    const auto size = static_cast<size_t>(filter_->cascade.state_size());
    std::map<Index, std::vector<double>> decays;  // by steps
    std::vector<double> state;
    for (Iterator tile = first; tile != last; ++tile) {
      if (tile != first && tile->first.first != std::prev(tile)->first.first) state.clear();
      const auto& [steps, own] = tile->second;
      if (!decays.contains(steps)) decays[steps] = filter_->decay.after(steps);
      const std::vector<double>& start = tiles_[tile->first].*which = std::exchange(state, own);
      const size_t channels = start.size() / size;
      for (size_t i = 0; i < start.size(); ++i) {
        for (size_t k = 0; k < size; ++k)
          state[i] += decays[steps][i / channels * size + k] * start[k * channels + i % channels];
      }
    }
  }

  Spec signal_;
  size_t time_axis_;
  std::shared_ptr<const RecursiveFilter> filter_;
  FilterStretch::Gives round_ = FilterStretch::Gives::kForwardState;
  std::map<Key, Ended> ended_;   // in this round
  std::map<Key, States> tiles_;  // read by all lanes, and written only between rounds
};

}  // namespace

Tile FilterProblem::tile(const Box& box) const {
  const Index margin = std::max<Index>(filter_->decay.memory(), extension_of(filter_->cascade));
  const Index begin = box.begin[time_axis_];
  const Index end = begin + box.extent[time_axis_];
  const Index first = std::max<Index>(begin - margin, 0);
  const Index last = filter_->causal ? end : std::min(end + margin, rows());
  const Box read = during(box, time_axis_, first, last);
  return {std::make_unique<FilterProblem>(Spec{inputs[0].dtype, read.extent}, time_axis_, filter_,
                                          FilterStretch{0, last - first, begin - first, end - first}),
          {read},
          Shape{begin - first}};
}

std::optional<Fold> FilterProblem::fold() const {
  const auto tiles = std::make_shared<CarriedTiles>(inputs[0], time_axis_, filter_);
  const auto tile = [tiles](const Box& box) { return tiles->tile(box); };
  return Fold{.domain = inputs[0].shape,
              .part = tile,
              .add = [tiles](const Box& box, const Array& state) { tiles->add(box, state); },
              .finish = [](const Run& /*run*/) {},
              .again = [tiles] { return tiles->end_round(); },
              .map = tile};
}

}  // namespace gpukit
