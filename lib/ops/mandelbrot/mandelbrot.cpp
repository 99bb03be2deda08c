#include "lib/ops/mandelbrot/mandelbrot.hpp"

#include <set>

#include "lib/model/operation.hpp"

namespace gpukit {
namespace {

using Palette = std::array<unsigned, View::kStops>;  // 0xRRGGBB, none of them black: that is the interior's

const Choices<Palette>& palettes() {
  constexpr Palette kGrey{0x202020, 0x505050, 0x909090, 0xd0d0d0, 0xffffff, 0xd0d0d0, 0x909090, 0x505050};
  static const Choices<Palette> kChoices{
      {"ocean", {0x07103a, 0x123c8c, 0x2c86cc, 0xa6def0, 0xfff8e4, 0xffc23c, 0xd8601c, 0x5c1438}},
      {"fire", {0x1c0610, 0x5e0c1c, 0xb42414, 0xf06c10, 0xffc03c, 0xfff6d8, 0xb08468, 0x4a2430}},
      {"forest", {0x06201e, 0x0e4c44, 0x2c8c5c, 0x9cc860, 0xf6f4c8, 0xe0a850, 0x8c5030, 0x342828}},
      {"dusk", {0x140c34, 0x402078, 0x8c3c9c, 0xe46c8c, 0xffb48c, 0xfff4dc, 0x6cc4d0, 0x245484}},
      {"grey", kGrey},
      {"gray", kGrey}};
  return kChoices;
}

const Choices<bool>& on_or_off() {
  static const Choices<bool> kChoices{{"on", true}, {"off", false}};
  return kChoices;
}

std::array<Index, 2> parse_picture_size(const std::string& text) {
  const std::vector<Index> sides = parse_indices(text, "xX", 1);
  if (sides.size() != 2 || std::ranges::max(sides) > 1'000'000)
    refuse("'{}' is not a size such as 1920x1080, with sides of up to a million", excerpt(text));
  return {sides[0], sides[1]};
}

Point parse_constant(const std::string& text) {
  Point c = parse_point(text);
  if (std::hypot(c[0].rounded(), c[1].rounded()) > 2) refuse("'{}' is farther than 2 from the origin", excerpt(text));
  return c;
}

std::string text_of(const Point& point) { return point[0].text() + "," + point[1].text(); }

// Orbits pass through values near 1 wherever the centre is, and pixels must be many roundings apart there.
Arithmetic needed_for(const View& view) {
  const int exponent = view.spacing.exponent;
  return exponent >= -11 && view.coloured ? Arithmetic::kFloat
         : exponent >= -36                ? Arithmetic::kDouble
         : exponent >= -400               ? Arithmetic::kPerturbation
                                          : Arithmetic::kExtended;
}

class Mandelbrot final : public Operation {
 public:
  void declare(Options& options) override {
    Options& own = options_;
    own.value("--size", "WxH", size_, parse_picture_size, "Pixels across and down. Default: 1920x1080.");
    own.value("--center", "RE,IM", centre_, parse_point,
              "The middle of the view, with any number of digits. Default: -0.5,0; for a Julia set 0,0.");
    own.value("--zoom", "Z", zoom_, parse_zoom, "The view is 4/Z high. Default: 1.");
    own.text(
        "--location", "FILE", location_,
        "Take the view from a .kfr or .f3.toml file, or from a PNG that mandelbrot wrote. Other options override it.");
    own.value("--julia", "RE,IM", julia_, parse_constant, "Render the Julia set of this constant.");
    own.count("--iterations", iterations_, 1, UINT32_MAX,
              "Steps before a point counts as inside. Default: as many as the view turns out to need.");
    own.choice("--palette", palette_, palettes(), "A picture's colours.");
    own.choice("--shading", shaded_, on_or_off(), "Relief and dark filaments, by the distance to the set.");
    own.count("--samples", samples_, 1, 16,
              "Average N x N points in each pixel of a picture that is near the set. Default: 2.");
    own.choice("--arithmetic", arithmetic_, arithmetic_choices(),
               "How points are computed. Default: the quickest way that is precise enough for the view.");
    own.choice("--skipping", skipping_, on_or_off(), "Take many steps of perturbation at once.");
    own.count("--frames", frames_, 2, 10'000'000,
              "Render a zoom of N frames. Put {index} in the name after -o, or stream RGB with -o - --format raw.");
    own.value("--zoom-to", "Z", last_zoom_, parse_zoom, "The last frame's zoom.");
    for (const Option& option : own.list()) {
      options.add(option).set = [this, &option](const std::string& text) {
        option.set(text);
        given_.insert(option.name);
      };
    }
  }

  void resolve(const Loader& load) override {
    if (frames_.has_value() != last_zoom_.has_value())
      refuse("--frames and --zoom-to go together. Give both or neither.");
    if (location_.empty()) return;
    const std::string text = load.text(location_);
    try {
      const LocationFile file = parse_location(text);
      turned_ = file.turned;
      for (const auto& [name, value] : file.settings) take_stored(name, value);
    } catch (const Error& error) {
      fail(ErrorKind::kFile, "{} is not a location: {}.", location_, error.what());
    }
  }

  Binding bind(std::vector<std::string> words, const Surroundings& /*around*/) override {
    return {.inputs = std::move(words), .directions = {.frames = frames_}};
  }

  [[nodiscard]] std::unique_ptr<Problem> infer(const Request& request) const override {
    const auto scene = std::make_shared<Scene>(
        Scene{{}, centre_.value_or(parse_point(julia_ ? "0,0" : "-0.5,0")), zoom_of_frame(request.frame), julia_});
    const bool coloured =
        request.wanted.seen || frames_ || (!request.wanted.ends_chain && given_.contains("--palette"));
    if (coloured && request.dtype == DType::kUint16)
      refuse("colours have 8 bits, and --dtype uint16 would not scale them. Leave it out.");
    const View& view = scene->view = view_of(*scene, coloured);
    scene->drift = drift_;
    const double deepest = std::max(zoom_.log10(), last_zoom_.value_or(zoom_).log10());
    if (view.arithmetic >= Arithmetic::kPerturbation) {
      if (view.iterations > kMostPerturbedIterations) refuse("a view this deep takes 200,000,000 iterations at most.");
      if (!orbits_) {
        // A Julia set's orbit may begin near 0, where squaring doubles the digits that matter.
        orbits_ = std::make_shared<Orbits>(scene->centre, julia_,
                                           64 + static_cast<Index>((julia_ ? 6.66 : 3.33) * std::max(deepest, 0.0)));
        orbits_->critical.begin(std::min<Index>(iterations_.value_or(INT32_MAX), 2'000'000));
      }
      scene->orbits = orbits_;
      scene->accuracy = !skipping_ ? 0 : view.coloured ? 24 : 40;
    }
    auto problem = std::make_unique<MandelbrotProblem>(scene, 0, view.height);
    if (problem->output) problem->output->metadata.location = location_text(location_of(*scene));
    if (request.frame == 0) problem->note = doubts(*scene, deepest);
    return problem;
  }

 private:
  void take_stored(const std::string& name, const std::string& value) {
    try {
      if (!given_.contains(name)) std::ranges::find(options_.list(), name, &Option::name)->set(value);
    } catch (const Error& error) {
      refuse("{}; {} would take its place", error.what(), name);
    }
  }

  [[nodiscard]] std::string doubts(const Scene& scene, double deepest) const {
    std::vector<std::string> notes;
    const Index places = std::max(scene.centre[0].places(), scene.centre[1].places());
    if (deepest > 4 && static_cast<double>(places) < deepest - 1)
      notes.push_back(fmt::format(
          "the centre has {} decimal places, but this zoom needs about {:.0f}. Unless it is exact, the view shows "
          "another place.",
          places, deepest + 2));
    if (turned_) notes.push_back(fmt::format("{} rotates or stretches the view, which is left out.", location_));
    if (last_zoom_ && std::abs(last_zoom_->log10() - zoom_.log10()) < 1e-12)
      notes.emplace_back(
          "--zoom-to is the first frame's zoom too, so all frames are alike. Add --zoom 1 to start from the whole "
          "set.");
    return join(notes, " Also, ");
  }

  [[nodiscard]] Decimal zoom_of_frame(Index frame) const {
    const Decimal last = last_zoom_.value_or(zoom_);
    if (frame == 0 || frame + 1 == frames_) return frame == 0 ? zoom_ : last;
    return Decimal::power_of_ten(std::lerp(zoom_.log10(), last.log10(),
                                           static_cast<double>(frame) / static_cast<double>(frames_.value_or(2) - 1)));
  }

  [[nodiscard]] View view_of(const Scene& scene, bool coloured) const {
    const auto height = static_cast<double>(size_[1]);
    const double plain_spacing = 4 / (scene.zoom.rounded() * height);
    View view{
        .width = size_[0],
        .height = size_[1],
        .centre = {scene.centre[0].rounded(), scene.centre[1].rounded()},
        .spacing = plain_spacing > 1e-100 ? Wide::of({plain_spacing, 0}) : widen(4 / (scene.zoom.exact(128) * height)),
        .julia = julia_.has_value(),
        .constant = julia_ ? Plain{(*julia_)[0].rounded(), (*julia_)[1].rounded()} : Plain{},
        .iterations = static_cast<std::uint32_t>(iterations_.value_or(0)),
        .coloured = coloured,
        .shaded = shaded_,
        .samples = coloured ? static_cast<int>(samples_) : 1};
    view.arithmetic = arithmetic_.value_or(needed_for(view));
    if (view.spacing.exponent < std::array{-21, -50, -400, INT32_MIN}.at(static_cast<size_t>(view.arithmetic)))
      refuse("at this zoom, --arithmetic {} cannot tell neighbouring pixels apart. Leave the option out.",
             name_in(arithmetic_choices(), view.arithmetic));
    for (size_t i = 0; i < palette_.size(); ++i) {
      const auto level = [&](unsigned shift) { return static_cast<float>(palette_.at(i) >> shift & 0xffU); };
      view.palette[i] = {level(16), level(8), level(0)};
    }
    return view;
  }

  // What was left to the view is left out, so that it is found afresh for another size or zoom.
  [[nodiscard]] Location location_of(const Scene& scene) const {
    Location location{{"--center", text_of(scene.centre)},
                      {"--zoom", scene.zoom.text()},
                      {"--size", fmt::format("{}x{}", size_[0], size_[1])},
                      {"--palette", name_in(palettes(), palette_)},
                      {"--samples", std::to_string(samples_)},
                      {"--shading", name_in(on_or_off(), shaded_)}};
    if (iterations_) location.emplace_back("--iterations", std::to_string(*iterations_));
    if (julia_) location.emplace_back("--julia", text_of(*julia_));
    if (arithmetic_) location.emplace_back("--arithmetic", name_in(arithmetic_choices(), *arithmetic_));
    if (!skipping_) location.emplace_back("--skipping", "off");
    return location;
  }

  Options options_;  // a location sets them too
  std::set<std::string> given_;
  std::array<Index, 2> size_{1920, 1080};
  std::optional<Point> centre_;
  Decimal zoom_{"1"};
  std::string location_;
  std::optional<Point> julia_;
  std::optional<Index> iterations_;
  Palette palette_ = palettes()[0].second;
  bool shaded_ = true;
  Index samples_ = 2;
  std::optional<Arithmetic> arithmetic_;
  bool skipping_ = true;
  std::optional<Index> frames_;
  std::optional<Decimal> last_zoom_;
  bool turned_ = false;
  std::shared_ptr<Drift> drift_ = std::make_shared<Drift>();
  mutable std::shared_ptr<Orbits> orbits_;  // kept from frame to frame; having no input, this never runs in a batch
};

}  // namespace

const Choices<Arithmetic>& arithmetic_choices() {
  using enum Arithmetic;
  static const Choices<Arithmetic> kChoices{
      {"float", kFloat}, {"double", kDouble}, {"perturbation", kPerturbation}, {"extended", kExtended}};
  return kChoices;
}

Declaration declare_mandelbrot() {
  return {
      .name = "mandelbrot",
      .summary =
          "Render the Mandelbrot set or a Julia set at any depth. A picture file gets colours, and an array file gets "
          "escape counts.",
      .variants = {{"fused", Backend::kKernel, "iteration and colouring in one pass, a pixel per thread", 0.3},
                   {"vectorised", Backend::kCpu, "the same on all threads; in shallow views, 16 points at once", 0.3}},
      .examples = {"mandelbrot --size 640x480 --zoom 1.5 -o set.png",
                   "mandelbrot --size 320x240 --julia=-0.8,0.156 --zoom 1.6 --palette dusk -o julia.png",
                   "mandelbrot --size 160x120 --center=0,1 --zoom 1e1000 -o deep.png",
                   "mandelbrot --size 160x120 --center=-0.7453,0.1127 --frames 5 --zoom-to 600 -o 'zoom{index}.png'"},
      .bench = {{64, 256, 1024, 2048}, {}, "--size {n}x{n} --center=-0.745,0.11 --zoom 100 --iterations 500"},
      .hints = {.quiet = true},
      .make = make_operation<Mandelbrot>,
  };
}

}  // namespace gpukit
