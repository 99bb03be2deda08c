// A thread copies a stretch of one channel out, with zeros past the signal's ends. Each output is then one dot product.
#include <cstring>
#include <numeric>

#include "lib/ops/resample/resample.hpp"
#include "lib/system/vectorised.hpp"

namespace gpukit {
namespace {

// `count` is a multiple of the lanes. Patches are summed by themselves, so that a long sum keeps its digits.
template <class T>
T dot_product(const T* weights, const T* samples, int count) {
  using Vector = typename Simd<T>::Vector;
  constexpr int kLanes = Simd<T>::kLanes;
  constexpr int kPatch = 64 * kLanes;
  Vector total{};
  for (int done = 0; done < count; done += kPatch) {
    Vector sum{};
    for (int i = done; i < std::min(done + kPatch, count); i += kLanes) {
      Vector pair[2];
      std::memcpy(&pair[0], weights + i, sizeof(Vector));
      std::memcpy(&pair[1], samples + i, sizeof(Vector));
      sum += pair[0] * pair[1];
    }
    total += sum;
  }
  if constexpr (kLanes == 8) total += __builtin_shufflevector(total, total, 4, 5, 6, 7, 0, 1, 2, 3);
  return (total[0] + total[2]) + (total[1] + total[3]);
}

}  // namespace

template <class T>
void resample_on_cpu(const Polyphase<T>& job, const Workers& workers) {
  const auto first_row = [&](Index output) {
    const Index counted = job.first_output + output;
    return counted / job.up * job.down + job.phases[counted % job.up].first + job.shift;
  };
  const Index grain = std::clamp<Index>(4 * kGrain / job.team / std::min<Index>(job.channels, 16), 32, 8192);
  workers.for_ranges(job.outputs, grain, [&](Index begin, Index end) {
    const Index lowest = first_row(begin);
    std::vector<T> line(static_cast<size_t>(first_row(end - 1) + job.team - lowest));
    for (Index channel = 0; channel < job.channels; ++channel) {
      for (Index row = std::max<Index>(lowest, 0); row < std::min(lowest + std::ssize(line), job.rows); ++row)
        line[row - lowest] = job.in[row * job.channels + channel];
      vectorised([&, own = job] {
        Index phase = (own.first_output + begin) % own.up;
        Index cycle = -own.phases[phase].first;  // where in the line this cycle of phases counts from
        for (Index output = begin; output < end; ++output) {
          const T* const weights = own.weights + phase * own.team;
          const T* const samples = line.data() + (cycle + own.phases[phase].first);
          T sum = dot_product(weights, samples, own.team);
          // The zeros after the weights must not spread a NaN.
          if (std::isnan(sum)) sum = std::inner_product(weights, weights + own.phases[phase].taps, samples, T{0});
          own.out[output * own.channels + channel] = sum;
          if (++phase < own.up) continue;
          phase = 0;
          cycle += own.down;
        }
      });
    }
  });
}

template void resample_on_cpu(const Polyphase<float>&, const Workers&);
template void resample_on_cpu(const Polyphase<double>&, const Workers&);

}  // namespace gpukit
