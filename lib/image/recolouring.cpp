#include "lib/image/recolouring.hpp"

#include "lib/arrays/channels.hpp"
#include "lib/arrays/conversion.hpp"
#include "lib/arrays/profiles.hpp"
#include "lib/image/picture.hpp"

namespace gpukit {
namespace {

Index channels_in(const Shape& picture) { return picture.size() == 3 ? picture[2] : 1; }

Shape with_channel_extent(const Shape& picture, Index channels) {
  return channels == 1 ? Shape{picture[0], picture[1]} : Shape{picture[0], picture[1], channels};
}

class RecolouredProblem final : public Problem {
 public:
  // `given` has the profile that is to be applied, if any. `next` may be null.
  RecolouredProblem(Spec given, Spec recoloured, std::shared_ptr<const Problem> next)
      : given_(std::move(given)), recoloured_(std::move(recoloured)), next_(std::move(next)) {
    inputs = {{given_.dtype, given_.shape}};
    output = next_ ? next_->output : recoloured_;
  }

  [[nodiscard]] Cost cost(const Variant& variant) const override {
    constexpr double kSecondsAByte = 3e-10;  // of a card's two copies, to the host's pageable memory and back
    Cost cost = next_ ? next_->cost(variant) : Cost{.bytes = footprint()};
    cost.scratch += 2 * recoloured_.bytes();
    if (variant.on_gpu()) cost.delay += kSecondsAByte * static_cast<double>(given_.bytes());
    return cost;
  }

  [[nodiscard]] Step prepare(const Variant& variant, const Workspace& workspace) const override {
    return [this, step = next_ ? next_->prepare(variant, workspace) : nullptr](const Run& run) {
      const Workspace& place = run.workspace;
      const Workspace host = place.on_host();
      Array picture = place.card != nullptr ? host.allocate(given_) : borrowed(given_, nullptr, run.input().data());
      if (place.card != nullptr) place.get(picture.data(), run.input().data(), given_.bytes());
      picture = recolour(std::move(picture), run.names[0], host);
      if (!step) return place.put(run.output.data(), picture.data(), recoloured_.bytes());
      Array placed =
          place.card != nullptr ? place.allocate(recoloured_) : borrowed(recoloured_, nullptr, picture.data());
      if (place.card != nullptr) place.put(placed.data(), picture.data(), recoloured_.bytes());
      const Array* const input = &placed;
      step({{&input, 1}, run.names, run.output, place, run.result, run.clipped});
      place.wait();
    };
  }

  // Recolouring counts as a part of reading, so only what follows it is checked.
  [[nodiscard]] Check check(Inputs originals, const Array& result, const Workers& workers) const override {
    Pool memory(obtain_host_memory);
    const Workspace host{workers, nullptr, &memory};
    Array picture = cast_array(*originals[0], given_.dtype, host);
    picture.spec = given_;
    picture = recolour(std::move(picture), "the picture", host);
    const Array* const input = &picture;
    return next_->check({&input, 1}, result, workers);
  }

  [[nodiscard]] std::vector<size_t> tile_axes() const override { return next_ ? next_->tile_axes() : all_axes(2); }

  [[nodiscard]] Tile tile(const Box& box) const override {
    Tile part = next_ ? next_->tile(box) : Tile{nullptr, {box}};
    Spec given = given_;
    Spec recoloured = recoloured_;
    Box read = Box::whole(given.shape);
    for (size_t axis = 0; axis < 2; ++axis) {
      read.begin[axis] = part.inputs[0].begin[axis];
      read.extent[axis] = given.shape[axis] = recoloured.shape[axis] = part.inputs[0].extent[axis];
    }
    return {std::make_unique<RecolouredProblem>(given, recoloured, std::move(part.problem)), {read}};
  }

 private:
  [[nodiscard]] Array recolour(Array picture, const std::string& name, const Workspace& host) const {
    if (has_own_colours(given_)) {
      std::optional<Array> managed = with_profile_applied(picture, host);
      if (!managed)
        fail(ErrorKind::kFile, "{} has a faulty ICC profile. Add --stored to read its values without the profile.",
             name);
      picture = std::move(*managed);
    }
    const Index channels = channels_in(recoloured_.shape);
    if (channels != channels_in(given_.shape)) picture = with_channels(picture, channels, host);
    picture.spec = recoloured_;
    return picture;
  }

  Spec given_;
  Spec recoloured_;
  std::shared_ptr<const Problem> next_;
};

// The axes' facts, for a picture that has gained or lost the axis of its channels.
void fit_axes(Spec& picture) {
  Metadata& metadata = picture.metadata;
  metadata.dims = picture_dims(picture.rank());
  metadata.columns.clear();
  if (!metadata.geometry.scales.empty()) metadata.geometry.scales.resize(picture.rank());
  if (Placement& placement = metadata.geometry.placement; placement.header)
    placement.steps.resize(picture.rank(), std::vector<double>(placement.first.size()));
}

}  // namespace

void Recolouring::declare(Options& options) {
  options.choice("--color", channels_, Choices<Index>{{"grey", 1}, {"rgb", 3}, {"rgba", 4}},
                 "The result's channels. Alpha that is dropped is laid over white.");
  options.choice("--profile", to_srgb_, Choices<bool>{{"srgb", true}},
                 "Apply the input's ICC profile, so that the result is sRGB and needs none.");
}

bool Recolouring::changes(const Request& request) const {
  const Spec& input = request.inputs[0];
  const bool has_its_channels =
      !channels_ || (input.rank() >= 2 && input.shape == with_channel_extent(input.shape, *channels_));
  return !has_its_channels || (to_srgb_.has_value() && input.metadata.colours != Colours());
}

std::unique_ptr<Problem> Recolouring::problem_for(const Request& request, const Inference& then) const {
  require_picture(request);
  const Spec& input = request.inputs[0];
  const Index given_channels = channels_in(input.shape);
  const Index channels = channels_.value_or(given_channels);
  if (given_channels > 4 || (given_channels % 2 == 0 && input.metadata.bands && channels != given_channels))
    refuse("{}, with bands that are neither colours nor alpha. Pick some first, as in: slice ...,0:3",
           request.describe_input(0));
  if (input.metadata.labels) refuse("{} holds labels, which have no colours. Use overlay.", request.names[0]);

  // A profile describes either grey or colour, so it is applied before the one becomes the other.
  const bool applies_profile = to_srgb_.has_value() || (channels < 3) != (given_channels < 3);
  Spec given = faithful_sample_spec(request);
  given.metadata.levels = input.metadata.levels;
  if (applies_profile) given.metadata.colours = input.metadata.colours;
  if (has_own_colours(given) && !given.metadata.levels.depth)
    refuse("{} has a profile, but only those of 8- and 16-bit pictures can be applied.", request.names[0]);

  Spec recoloured{given.dtype, channels_ ? with_channel_extent(input.shape, channels) : input.shape};
  keep_meaning(input, recoloured);
  if (applies_profile) recoloured.metadata.colours = {};
  if (channels != given_channels) recoloured.metadata.alpha = channels == 4;
  if (channels != given_channels) recoloured.metadata.bands = false;
  if (recoloured.rank() != input.rank()) fit_axes(recoloured);
  Request next = request;
  next.inputs[0] = recoloured;
  return std::make_unique<RecolouredProblem>(given, recoloured, then ? then(next) : nullptr);
}

}  // namespace gpukit
