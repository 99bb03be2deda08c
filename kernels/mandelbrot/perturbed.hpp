// A pixel's offset from a reference orbit Z: d <- (2 Z + d) d + dc. Where Z + d is smaller than d, or the orbit ends,
// it goes on from the orbit's start, which rules glitches out. While d is tiny beside Z, many steps are one linear map.
#pragma once

#include "kernels/mandelbrot/view.hpp"

namespace gpukit {

// With kDeep, an offset is Wide for as long as it is too small for its square to be a double.
template <bool kSlope, bool kDeep>
class PerturbedOrbit {
 public:
  static constexpr int kSmallestPlain = -450;

  GPUKIT_PORTABLE PerturbedOrbit(const View& view, Plain position)
      : view_(view),
        reference_(view.reference),
        position_(position),
        at_(view.julia ? reference_.start : 1),
        steps_(view.julia ? 0 : 1) {}

  template <class Pause>
  GPUKIT_PORTABLE Escape iterate(const Pause& pause) {
    const Wide start = Wide::of(position_) * view_.spacing + Wide();
    State<Wide> wide{start, view_.spacing};
    State<Plain> plain{narrow(start), narrow(view_.spacing)};
    const Constants<Wide> wide_constants{Wide::of(position_), view_.julia ? Wide() : start,
                                         view_.julia ? Wide() : view_.spacing};
    const Constants<Plain> constants{position_, narrow(wide_constants.offset), narrow(wide_constants.pixel)};
    for (unsigned moves = 0;;) {
      if constexpr (kDeep) {
        do {
          move(wide, reference_.wide, wide_constants);
          if (++moves % (1 << 16) == 0) pause();
        } while (!ended_ && wide.offset.exponent < kSmallestPlain + 50);
        plain = {narrow(wide.offset), narrow(wide.slope)};
      }
      while (!ended_ && move(plain, reference_.plain, constants)) {
        if (!ended_) run(plain, constants);
        if (++moves % (1 << 12) == 0) pause();
      }
      if (ended_) break;
      wide = {Wide::of(plain.offset), Wide::of(plain.slope)};
    }
    const Plain z = reference_.plain.orbit[at_] + plain.offset;
    return {escaped_ ? steps_ : 0, trapped(), z, plain.slope};
  }

 private:
  template <class Number>
  struct State {
    Number offset;
    Number slope;
  };

  template <class Number>
  struct Constants {
    Number position;
    Number offset;  // of c
    Number pixel;
  };

  // The derivative by z_1 shrinks without end inside a component. Outside, it dips to about 1 / n^2 while an orbit
  // creeps through a neck in n steps, and no limit allows this dip. A Julia set's points may start anywhere, so it
  // tells nothing.
  [[nodiscard]] GPUKIT_PORTABLE bool trapped() const { return gain_bits_ < -160 && !view_.julia; }

  [[nodiscard]] GPUKIT_PORTABLE bool beyond_rim(Wide offset) const {
    const Wide sum = Wide::of(reference_.plain.orbit[at_] * 2.0);
    const Wide mirrored{conjugate(offset.digits), offset.exponent};
    const auto real = [](Wide z) { return Wide::of({z.digits.re, 0}, z.exponent); };
    return (real(sum * mirrored) + reference_.rim + real(offset * mirrored)).digits.re > 0;
  }

  [[nodiscard]] GPUKIT_PORTABLE int longest_skip(int exponent) const {
    const auto place = static_cast<unsigned>(at_ - 1);
    int level = Reference::kLowestLevel;
    while (level < reference_.levels && (place & ((1U << level) - 1)) == 0 &&
           (1U << level) <= view_.iterations - steps_ &&
           exponent < reference_.limits[reference_.first[level] + (place >> level)].radius)
      ++level;
    return level - 1;
  }

  // Nine in ten moves are plain steps of a large offset, so they have a loop without the rest. It stops before any
  // point that move() has to see.
  GPUKIT_PORTABLE void run(State<Plain>& state, const Constants<Plain>& constants) {
    constexpr std::uint32_t kLongest = 250;  // the gain cannot overflow in so many
    int stop = at_ <= reference_.critical_end ? reference_.critical_end : reference_.end;
    if (reference_.rim_at >= at_) stop = smaller(stop, reference_.rim_at);
    stop = smaller(stop, at_ + static_cast<int>(smaller(kLongest, view_.iterations - steps_)));
    const int start = at_;
    for (Plain next = reference_.plain.orbit[at_]; at_ < stop; ++at_) {
      const Plain reference = next;
      next = reference_.plain.orbit[at_ + 1];  // early, so that the wait passes during this step
      const Plain z = reference + state.offset;
      const double size = norm_of(z);
      const int exponent = exponent_of(state.offset);
      if ((size > 4) | (exponent_of(z) < exponent) | (exponent < reference_.too_large_to_skip) | (gain_ < 0x1p-600))
        break;
      state.offset = multiply_add(reference + z, state.offset, constants.offset);
      if constexpr (kSlope) state.slope = multiply_add(z + z, state.slope, constants.pixel);
      gain_ *= size;
    }
    const int bits = exponent_of(gain_);
    gain_ *= power_of_two(-bits);
    gain_bits_ += bits + 2 * (at_ - start);
    steps_ += at_ - start;
  }

  // Looks at the present point, and then takes a step or a skip. False, with neither taken, if that needs Wide numbers.
  template <class Number>
  GPUKIT_PORTABLE bool move(State<Number>& state, const Reference::Table<Number>& table,
                            const Constants<Number>& constants) {
    Number reference = table.orbit[at_];
    const Number z = reference + state.offset;
    const Wide parts = parts_of(z);
    const double size = norm_of(parts.digits);
    escaped_ = at_ == reference_.rim_at ? beyond_rim(parts_of(state.offset) + Wide())
                                        : size * power_of_two(2 * parts.exponent) > 4 && steps_ > 0;
    ended_ = escaped_ || steps_ == view_.iterations || trapped();
    if (ended_) return true;
    if (exponent_of(z) < exponent_of(state.offset) || at_ == reference_.critical_end || at_ == reference_.end) {
      state.offset = z;
      reference = {};
      at_ = 0;
    }

    const int level = longest_skip(exponent_of(state.offset));
    const bool skips = level >= Reference::kLowestLevel;
    const int entry = skips ? reference_.first[level] + ((at_ - 1) >> level) : 0;
    State<Number> next = state;
    if (skips) {
      const Skip<Number> skip = table.skips[entry];
      next.offset = multiply_add(skip.a, state.offset, multiply_add(skip.b, constants.position, {}));
      if constexpr (kSlope) next.slope = multiply_add(skip.a, state.slope, skip.b);
    } else {
      next.offset = multiply_add(reference + z, state.offset, constants.offset);
      if constexpr (kSlope) next.slope = multiply_add(z + z, state.slope, constants.pixel);
    }
    if (kDeep && std::is_same_v<Number, Plain> && exponent_of(next.offset) < kSmallestPlain) return false;
    state = next;
    gain_ *= skips ? reference_.limits[entry].gain : larger(size, 0x1p-1000);
    const int bits = exponent_of(gain_);
    gain_ *= power_of_two(-bits);
    gain_bits_ += bits + (skips ? reference_.limits[entry].gain_bits : 2 + 2 * parts.exponent);
    at_ += skips ? 1 << level : 1;
    steps_ += skips ? 1 << level : 1;
    return true;
  }

  const View& view_;
  const Reference& reference_;
  Plain position_;
  int at_;
  std::uint32_t steps_;
  double gain_ = 1;  // with its bits, the squared derivative
  Index gain_bits_ = 0;
  bool escaped_ = false;
  bool ended_ = false;
};

}  // namespace gpukit
