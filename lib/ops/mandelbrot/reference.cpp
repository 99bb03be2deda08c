#include "lib/ops/mandelbrot/reference.hpp"

#include <fmt/core.h>

namespace gpukit {
namespace {

// A skip, with the size of offset up to which it holds, as a real number.
struct Span {
  Skip<Wide> skip;
  Wide radius;
};

Wide size_of(Wide z) { return {{std::sqrt(norm_of(z.digits)), 0}, z.exponent}; }
Wide negated(Wide z) { return {z.digits * -1.0, z.exponent}; }

// x and then y. The offset that x leaves, for any pixel within `reach` of the centre, must suit y.
Span joined(const Span& x, const Span& y, double reach) {
  const Wide room = y.radius + size_of(x.skip.b) * Wide::of({-reach, 0});
  const Wide gain = size_of(x.skip.a);
  const Wide allowed = room.digits.re > 0 && gain.digits.re > 0
                           ? Wide::of({room.digits.re / gain.digits.re, 0}, room.exponent - gain.exponent)
                           : Wide();
  return {{y.skip.a * x.skip.a + Wide(), y.skip.a * x.skip.b + y.skip.b},
          (allowed + negated(x.radius)).digits.re < 0 ? allowed : x.radius};
}

template <class T>
const T* place(const std::vector<T>& values, const Workspace& workspace, std::vector<std::shared_ptr<void>>& owners) {
  if (workspace.card == nullptr || values.empty()) return values.data();
  return static_cast<const T*>(owners.emplace_back(workspace.constants(values)).get());
}

}  // namespace

Orbit::Orbit(const Point& start, const Point& c, Index bits)
    : re_(start[0].exact(bits)),
      im_(start[1].exact(bits)),
      c_re_(c[0].exact(bits)),
      c_im_(c[1].exact(bits)),
      sum_(re_),
      difference_(re_),
      values_{widen(re_, im_)} {}

// An orbit has two steps at least, so that a pixel that starts again has one to follow.
bool Orbit::grow(Index limit) {
  if (std::ssize(values_) > limit || (values_.size() > 2 && norm_of(narrow(values_.back())) > 4 + 1e-12)) return false;
  sum_ = re_ + im_;
  difference_ = re_ - im_;
  im_ *= re_;
  im_ += im_;
  im_ += c_im_;
  re_ = sum_ * difference_;
  re_ += c_re_;
  values_.push_back(widen(re_, im_));
  if (rim_at < 0 && std::abs(norm_of(narrow(values_.back())) - 4) < 1e-13) {
    rim_at = static_cast<int>(values_.size()) - 1;
    rim = widen(mpf_class(re_ * re_ + im_ * im_ - 4, re_.get_prec()));
  }
  return true;
}

void Orbit::begin(Index limit) {
  head_start_ = std::jthread([this, limit](const std::stop_token& stop) {
    for (bool grown = true; grown && !stop.stop_requested();) grown = grow(limit);
  });
}

const std::vector<Wide>& Orbit::values(Index limit, const Workspace& workspace) {
  head_start_ = {};
  const Index between_looks = 1 + (Index{1} << 24) / static_cast<Index>(re_.get_prec());
  while (grow(limit)) {
    if (std::ssize(values_) % between_looks != 0) continue;
    workspace.workers.check_cancelled();
    workspace.log->progress(fmt::format("the centre's orbit: step {} of at most {}", values_.size(), limit));
  }
  return values_;
}

Orbits::Orbits(const Point& centre, const std::optional<Point>& julia, Index bits)
    : critical(parse_point("0,0"), julia.value_or(centre), bits) {
  if (julia) of_centre.emplace(centre, *julia, bits);
}

Tables::Tables(Orbits& orbits, const View& view, int accuracy, const Workspace& workspace) {
  const auto append = [&](Orbit& orbit) {
    const Index limit = std::max<Index>(view.iterations, 2);
    const std::vector<Wide>& values = orbit.values(limit, workspace);
    wide_orbit_.insert(wide_orbit_.end(), values.begin(), values.begin() + std::min(std::ssize(values), limit + 1));
    return static_cast<int>(wide_orbit_.size()) - 1;
  };
  reference_.end = reference_.critical_end = append(orbits.critical);
  reference_.start = reference_.end + 1;
  if (orbits.of_centre) reference_.end = append(*orbits.of_centre);
  const Orbit& followed = orbits.of_centre ? *orbits.of_centre : orbits.critical;
  if (followed.rim_at > 0) reference_.rim_at = followed.rim_at + (orbits.of_centre ? reference_.start : 0);
  reference_.rim = followed.rim;
  if (accuracy > 0) add_skips(view, accuracy, workspace.workers);
  plain_orbit_.reserve(wide_orbit_.size());
  for (const Wide& value : wide_orbit_) plain_orbit_.push_back(narrow(value));
  if (view.arithmetic == Arithmetic::kExtended) return;
  wide_orbit_ = std::vector<Wide>();
  wide_skips_ = std::vector<Skip<Wide>>();
}

void Tables::add_skips(const View& view, int accuracy, const Workers& workers) {
  reference_.too_large_to_skip = -accuracy - 10;  // above that, skips are too short to repay the search
  const double reach = std::hypot(view.width, view.height) / 2 + 1;
  const auto step_from = [&](Index at) -> Span {
    if (at >= reference_.end || at == reference_.critical_end || at == reference_.rim_at) return {};
    const Wide z = wide_orbit_[at];
    return {{z + z, view.julia ? Wide() : view.spacing}, Wide::of(size_of(z).digits, z.exponent - accuracy)};
  };
  static_assert(Reference::kLowestLevel == 2);
  std::vector<Span> spans(reference_.end / 4 + 1);
  workers.for_ranges(std::ssize(spans), 4096, [&](Index begin, Index end) {
    const auto two_from = [&](Index at) { return joined(step_from(at), step_from(at + 1), reach); };
    for (Index j = begin; j < end; ++j) spans[j] = joined(two_from(1 + 4 * j), two_from(3 + 4 * j), reach);
  });
  for (reference_.levels = Reference::kLowestLevel;;) {
    reference_.first[reference_.levels++] = static_cast<int>(limits_.size());
    for (const auto& [skip, radius] : spans) {
      wide_skips_.push_back(skip);
      plain_skips_.push_back({narrow(skip.a), narrow(skip.b)});
      // An offset of exponent e is smaller than 2^(e + 1.5). A plain one can never use an `a` past the range of
      // doubles.
      limits_.push_back({radius.exponent == Wide::kZero ? INT32_MIN : radius.exponent - 1, 2 * skip.a.exponent,
                         static_cast<float>(norm_of(skip.a.digits))});
    }
    if (spans.size() == 1) return;
    if (spans.size() % 2 != 0) spans.emplace_back();
    for (size_t j = 0; j < spans.size() / 2; ++j) spans[j] = joined(spans[2 * j], spans[2 * j + 1], reach);
    spans.resize(spans.size() / 2);
  }
}

Reference Tables::placed(const Workspace& workspace, std::vector<std::shared_ptr<void>>& owners) const {
  Reference reference = reference_;
  reference.plain = {place(plain_orbit_, workspace, owners), place(plain_skips_, workspace, owners)};
  reference.wide = {place(wide_orbit_, workspace, owners), place(wide_skips_, workspace, owners)};
  reference.limits = place(limits_, workspace, owners);
  return reference;
}

}  // namespace gpukit
