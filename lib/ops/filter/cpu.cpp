// Each lane of a vector runs another line. A stage of their samples is gathered, goes through one section after
// another while it is in the cache, and is put back.
#include "lib/ops/filter/filter.hpp"
#include "lib/system/vectorised.hpp"

namespace gpukit {
namespace {

// Several vectors at once, since each step of one has to wait for its last.
class FilterLanes {
 public:
  static constexpr int kWidth = Simd<double>::kLanes;
  static constexpr int kVectors = 4;
  static constexpr int kLanes = kVectors * kWidth;

  double& sample(int step, int lane) { return reinterpret_cast<double*>(samples_[step])[lane]; }
  double& state(int section, int number, int lane) { return reinterpret_cast<double*>(states_[section][number])[lane]; }

  void run(const Cascade& cascade, int steps) {
    vectorised([&] {
      for (int s = 0; s < cascade.count; ++s) {
        const Section section = cascade.sections[s];
        Vector state[2][kVectors];
        std::memcpy(state, states_[s], sizeof state);
        for (int step = 0; step < steps; ++step) {
          for (int v = 0; v < kVectors; ++v)
            samples_[step][v] = section.step(samples_[step][v], state[0][v], state[1][v]);
        }
        // A state that fades in silence would end among the subnormal numbers, which take a hundred times as long.
        constexpr double kNegligible = 1e-290;
        for (int i = 0; i < 2 * kVectors; ++i) {
          const Vector value = state[i / kVectors][i % kVectors];
          states_[s][i / kVectors][i % kVectors] = ((value < kNegligible) & (value > -kNegligible)) ? Vector{} : value;
        }
      }
    });
  }

 private:
  using Vector = Simd<double>::Vector;

  alignas(64) Vector samples_[kFilterStage][kVectors] = {};
  alignas(64) Vector states_[kMostSections][2][kVectors] = {};
};

// Lines `first` to `end`, which are all of the full length, or all of the last chunk.
template <class T>
void sweep_lines(const FilterSweep<T>& job, Index first, Index end) {
  const int used = static_cast<int>(end - first);
  const Index direction = job.backwards ? -1 : 1;
  const Index stride = direction * job.channels;
  const Index steps = std::min(job.chunk, job.rows - first / job.channels * job.chunk);
  FilterLanes lanes;
  Index starts[FilterLanes::kLanes];  // the element of each line's first step
  for (int lane = 0; lane < used; ++lane) {
    const Index step = (first + lane) / job.channels * job.chunk;
    starts[lane] = (job.backwards ? job.rows - 1 - step : step) * job.channels + (first + lane) % job.channels;
    for (int s = 0; s < job.cascade.count; ++s)
      job.begin_line(first + lane, s, lanes.state(s, 0, lane), lanes.state(s, 1, lane));
  }
  const Index kept_from = job.kept_begin * job.channels;
  const auto kept = static_cast<std::uint64_t>((job.kept_end - job.kept_begin) * job.channels);
  for (Index done = job.trial ? job.skipped : 0; done < steps; done += kFilterStage) {
    const int count = static_cast<int>(std::min<Index>(kFilterStage, steps - done));
    for (int lane = 0; lane < used; ++lane) {
      for (int i = 0; i < count; ++i) lanes.sample(i, lane) = job.in[starts[lane] + (done + i) * stride];
    }
    lanes.run(job.cascade, count);
    for (int lane = 0; lane < used && !job.trial; ++lane) {
      for (int i = 0; i < count; ++i) {
        const auto place = static_cast<std::uint64_t>(starts[lane] + (done + i) * stride - kept_from);
        if (place < kept) job.out[place] = static_cast<T>(lanes.sample(i, lane));
      }
    }
  }
  for (int lane = 0; lane < used; ++lane) {
    for (int s = 0; s < job.cascade.count; ++s)
      job.end_line(first + lane, s, lanes.state(s, 0, lane), lanes.state(s, 1, lane));
  }
}

}  // namespace

template <class T>
void sweep_on_cpu(const FilterSweep<T>& sweep, const Workers& workers) {
  constexpr Index kLanes = FilterLanes::kLanes;
  const Index full = sweep.lines() - sweep.channels;
  const Index full_groups = divide_up(full, kLanes);
  workers.for_ranges(full_groups + divide_up(sweep.channels, kLanes), grain_for(kLanes * sweep.chunk),
                     [&](Index begin, Index end) {
                       for (Index group = begin; group < end; ++group) {
                         const bool is_full = group < full_groups;
                         const Index first = is_full ? group * kLanes : full + (group - full_groups) * kLanes;
                         sweep_lines(sweep, first, std::min(first + kLanes, is_full ? full : sweep.lines()));
                       }
                     });
}

template void sweep_on_cpu(const FilterSweep<float>&, const Workers&);
template void sweep_on_cpu(const FilterSweep<double>&, const Workers&);

}  // namespace gpukit
