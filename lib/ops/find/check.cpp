// Every match that is listed is compared or scored afresh. Then the other positions, or for a costly correlation a
// sample of them, show that none is missing.
#include <algorithm>
#include <set>

#include "lib/arrays/comparison.hpp"
#include "lib/image/plain_picture.hpp"
#include "lib/ops/find/find.hpp"

namespace gpukit {
namespace {

Index samples_a_pixel(const Array& picture) { return picture.spec.rank() == 3 ? picture.shape()[2] : 1; }

// Red, green, blue or, as 3, alpha.
double level(const Array& picture, Index y, Index x, Index c) {
  const Index channels = samples_a_pixel(picture);
  return PlainPicture(picture, Border::kConstant, NAN).at(y, x, c == 3 ? channels - 1 : channels < 3 ? 0 : c);
}

class PlainSearch {
 public:
  PlainSearch(const FindProblem& problem, Inputs pictures)
      : a_(*pictures[0]),
        b_(*pictures[1]),
        height_(problem.height()),
        width_(problem.width()),
        ratio_(problem.pixels(pictures, 0).gain / problem.pixels(pictures, 1).gain) {}

  [[nodiscard]] bool equal(const Match& at) const {
    const Index channels = samples_a_pixel(a_) % 2 == 0 && samples_a_pixel(b_) % 2 == 0 ? 4 : 3;
    for (Index i = 0; i < height_ * width_ * channels; ++i) {
      const Index y = i / channels / width_;
      const Index x = i / channels % width_;
      const double p = level(a_, at.ya + y, at.xa + x, i % channels);
      const double q = level(b_, at.y + y, at.x + x, i % channels);
      if ((ratio_ < 1 ? p != 257 * q : p * ratio_ != q) && !(std::isnan(p) && std::isnan(q))) return false;
    }
    return true;
  }

  [[nodiscard]] double correlation(Index top, Index left) const {
    const auto luma = [](const Array& p, Index y, Index x) {
      return 0.299 * level(p, y, x, 0) + 0.587 * level(p, y, x, 1) + 0.114 * level(p, y, x, 2);
    };
    const auto pair = [&](Index i) {
      return Exact(luma(a_, i / width_, i % width_) - luma(a_, 0, 0),
                   luma(b_, top + i / width_, left + i % width_) - luma(b_, top, left));
    };
    const Index count = height_ * width_;
    Exact mean;
    for (Index i = 0; i < count; ++i) mean += pair(i) / static_cast<double>(count);
    long double products = 0;  // whose range holds the square of any double
    long double squares_a = 0;
    long double squares_b = 0;
    for (Index i = 0; i < count; ++i) {
      const std::complex<long double> d = pair(i) - mean;
      products += d.real() * d.imag();
      squares_a += d.real() * d.real();
      squares_b += d.imag() * d.imag();
    }
    return squares_b == 0 ? 0 : static_cast<double>(products / std::sqrt(squares_a * squares_b));
  }

 private:
  const Array& a_;
  const Array& b_;
  Index height_;
  Index width_;
  double ratio_;
};

// Each pixel is B's, or a frame's red.
Check check_drawing(const Array& scene, const Array& drawn, const Workers& workers) {
  const auto error_at = [&](Index i) {
    const Index width = scene.shape()[1];
    const bool red = drawn.at(3 * i).re > drawn.at(3 * i + 1).re && drawn.at(3 * i + 1).re == drawn.at(3 * i + 2).re;
    const double expected = level(scene, i / width, i % width, i % 3);
    return red ? 0 : scaled_error(drawn.at(3 * i + i % 3).re, expected, std::abs(expected));
  };
  return {worst_error(drawn.spec.stored() / 3, 16, workers, error_at), epsilon_of(DType::kFloat32)};
}

}  // namespace

Check FindProblem::check(Inputs originals, const Array& result, const Workers& workers) const {
  constexpr double kScoreTolerance = 2e-6;
  if (settings_.draw) return check_drawing(*originals[1], result, workers);
  const PlainSearch reference(*this, originals);
  const bool common = settings_.method == FindMethod::kCommon;
  const Index count = result.shape()[0];
  const auto match = [&](Index row) {
    const auto whole = [&](Index column) { return convert<Index>(result.at(row * result.shape()[1] + column).re); };
    return common ? Match{whole(2), whole(3), 1, whole(0), whole(1)}
                  : Match{whole(0), whole(1), result.at(3 * row + 2).re};
  };
  const auto work = 20 * static_cast<double>(height() * width());
  const bool correlates = settings_.method == FindMethod::kCorrelation;
  const double listed = worst_error(count, work, workers, [&](Index row) {
    const Match m = match(row);
    return std::abs(m.score - (correlates ? reference.correlation(m.y, m.x) : reference.equal(m) ? 1 : 0));
  });
  if (common || !(listed <= kScoreTolerance)) return {listed, kScoreTolerance};

  // No position beats the best, and no equal one is left out before the list ends.
  std::set<Index> places;
  for (Index row = 0; row < count; ++row) places.insert(match(row).y * positions_across() + match(row).x);
  const Index searched =
      correlates || count < settings_.limit ? positions_down() * positions_across() : *places.rbegin() + 1;
  constexpr double kAffordable = 1 << 28;
  const Index tried = correlates ? std::min(searched, convert<Index>(kAffordable / work) + 8) : searched;
  const double missed = worst_error(tried, correlates ? work : 64, workers, [&](Index i) {
    const auto place = static_cast<Index>(__int128{i} * searched / tried);
    const Match m{place % positions_across(), place / positions_across()};
    if (!correlates) return !places.contains(place) && reference.equal(m) ? 1.0 : 0.0;
    return std::fmax(0.0, reference.correlation(m.y, m.x) - (count > 0 ? match(0).score : settings_.threshold));
  });
  return {std::max(listed, missed), kScoreTolerance};
}

}  // namespace gpukit
