// From positions to escapes, and from those to a pixel's count or colour.
#pragma once

#include "kernels/mandelbrot/direct.hpp"
#include "kernels/mandelbrot/perturbed.hpp"

namespace gpukit {

// `pause` is called now and then in a long orbit.
template <Arithmetic kArithmetic, bool kSlope, int kLanes, class Pause>
GPUKIT_PORTABLE void find_escapes(const View& view, const Plain (&positions)[kLanes], const bool (&wanted)[kLanes],
                                  Escape (&escapes)[kLanes], const Pause& pause) {
  if constexpr (kArithmetic <= Arithmetic::kDouble) {
    using Real = std::conditional_t<kArithmetic == Arithmetic::kFloat, float, double>;
    DirectOrbits<Real, kSlope, kLanes>(view, positions, wanted).iterate(view.iterations, escapes, pause);
  } else {
    for (int i = 0; i < kLanes; ++i) {
      if (wanted[i])
        escapes[i] = PerturbedOrbit<kSlope, kArithmetic == Arithmetic::kExtended>(view, positions[i]).iterate(pause);
    }
  }
}

struct Sample {
  Colour light;    // squared levels, which mix roughly as light does
  float distance;  // to the set, in pixels
};

GPUKIT_PORTABLE Sample shade(const View& view, Plain position, Escape escape) {
  if (escape.count == 0) return {{}, escape.trapped ? HUGE_VALF : 0};
  // Far from the set, the logarithm of log |z| rises by 1 a step, which gives a count without steps in it.
  const Plain pixel = view.julia ? Plain{} : narrow(view.spacing);
  const Plain c = view.julia ? view.constant : view.centre + position * pixel.re;
  int extra = 0;
  for (; extra < 64 && norm_of(escape.z) < 1e6; ++extra) {
    escape.slope = multiply_add(escape.z + escape.z, escape.slope, pixel);
    escape.z = multiply_add(escape.z, escape.z, c);
  }
  const float bits = std::log2(static_cast<float>(smaller(norm_of(escape.z), 1e30)));
  const float count = static_cast<float>(escape.count + (extra - view.lowest)) + 1 - std::log2(bits);
  const float place = View::kStops * view.pace * std::log1p(larger(count, 0.0F) / view.spread);
  const float part = place - std::floor(place);
  const float blend = (part + part * part * (3 - 2 * part)) / 2;
  const Colour& from = view.palette[static_cast<int>(place) % View::kStops];
  const Colour& to = view.palette[(static_cast<int>(place) + 1) % View::kStops];

  // z / slope points away from the set. Filaments are drawn dark, and the ground near them is lit from the upper left.
  const Plain away = escape.z / escape.slope;
  const auto length = static_cast<float>(smaller(std::sqrt(norm_of(away)), 1e30));
  const float distance = length > 0 && length < 1e30F ? 0.35F * bits * length : 0;
  const float facing = distance > 0 ? static_cast<float>(away.im - away.re) * 0.707F / length : 0;
  const float relief = 0.22F * facing / (1 + 40 * distance / static_cast<float>(view.height));
  const float brightness =
      view.shaded ? (0.3F + 0.7F * std::sqrt(std::sqrt(distance / (distance + 0.25F)))) * (1 + relief) : 1;
  const auto light = [&](float a, float b) {
    const float level = smaller((a + (b - a) * blend) * brightness, 255.0F);
    return level * level;
  };
  return {{light(from.red, to.red), light(from.green, to.green), light(from.blue, to.blue)}, distance};
}

// kLanes pixels of a band's row, from `left` on. A pixel takes all its samples only if the first lies near the set.
template <Arithmetic kArithmetic, bool kColoured, int kLanes, class Pause>
GPUKIT_PORTABLE void render_pixels(const View& view, const Band& band, Index row, Index left, const Pause& pause) {
  constexpr float kNear = 1.5;
  bool wanted[kLanes];
  Colour sums[kLanes];
  float taken[kLanes] = {};
  for (int i = 0; i < kLanes; ++i) wanted[i] = left + i < view.width;
  const Index first = row * view.width + left;
  for (int index = 0, any = 1; index < (kColoured ? view.samples * view.samples : 1) && any > 0; ++index) {
    Plain positions[kLanes];
    Escape escapes[kLanes];
    for (int i = 0; i < kLanes; ++i) positions[i] = view.position(band.first_row + row, left + i, index);
    find_escapes<kArithmetic, kColoured>(view, positions, wanted, escapes, pause);
    any = 0;
    for (int i = 0; i < kLanes; ++i) {
      if (!wanted[i]) continue;
      if constexpr (kColoured) {
        const Sample sample = shade(view, positions[i], escapes[i]);
        sums[i] = {sums[i].red + sample.light.red, sums[i].green + sample.light.green,
                   sums[i].blue + sample.light.blue};
        taken[i] += 1;
        wanted[i] = index > 0 || sample.distance < kNear;
        any += wanted[i] ? 1 : 0;
      } else {
        static_cast<std::uint32_t*>(band.out)[first + i] = escapes[i].count;
      }
    }
  }
  for (int i = 0; kColoured && i < kLanes && left + i < view.width; ++i) {
    const auto level = [&](float light) { return static_cast<std::uint8_t>(std::rint(std::sqrt(light / taken[i]))); };
    std::uint8_t* const pixel = static_cast<std::uint8_t*>(band.out) + 3 * (first + i);
    pixel[0] = level(sums[i].red);
    pixel[1] = level(sums[i].green);
    pixel[2] = level(sums[i].blue);
  }
}

// Calls work.operator()<arithmetic>().
template <class Work>
void with_arithmetic(Arithmetic arithmetic, const Work& work) {
  switch (arithmetic) {
    case Arithmetic::kFloat: return work.template operator()<Arithmetic::kFloat>();
    case Arithmetic::kDouble: return work.template operator()<Arithmetic::kDouble>();
    case Arithmetic::kPerturbation: return work.template operator()<Arithmetic::kPerturbation>();
    case Arithmetic::kExtended: return work.template operator()<Arithmetic::kExtended>();
  }
}

}  // namespace gpukit
