// Which frame is aligned to which, and what becomes of the answers.
#include <numbers>

#include "lib/arrays/records.hpp"
#include "lib/image/picture.hpp"
#include "lib/ops/combine/combine.hpp"
#include "lib/ops/register/aligner.hpp"
#include "lib/ops/register/register.hpp"
#include "lib/ops/warp/warp.hpp"

namespace gpukit {
namespace alignment {
namespace {

constexpr double kRadiansInDegree = std::numbers::pi / 180;

// A small frame cannot keep all threads busy, so a CPU aligns several side by side, each with memory of its own.
Index most_aligners(const RegisterSettings& settings, bool on_gpu) {
  constexpr Index kElementsInFlight = Index{1} << 23;
  constexpr Index kMost = 32;
  return on_gpu ? 1
                : std::clamp(kElementsInFlight / settings.shape.extent.count(), Index{1},
                             std::min(kMost, settings.frames));
}

// To a thousandth of an element and a ten-thousandth of a degree, so that a frame moved by whole elements is copied.
Pose rounded(Pose pose) {
  for (double& shift : pose.shift) shift = std::rint(shift * 1e3) / 1e3 + 0;
  const double degrees = std::rint(std::remainder(pose.angle / kRadiansInDegree, 360) * 1e4) / 1e4 + 0;
  pose.angle = (degrees == -180 ? 180 : degrees) * kRadiansInDegree;
  return pose;
}

class Registration {
 public:
  Registration(const RegisterSettings& settings, std::vector<Aligner>& aligners, const Run& run)
      : settings_(settings), aligners_(aligners), run_(run), place_(run.workspace), found_(settings.frames) {}

  void run() {
    if (settings_.target == AlignedTo::kReference) {
      align_to(run_.input(1).data(), run_.input(1).dtype(), 0);
    } else if (settings_.target == AlignedTo::kPrevious) {
      align_in_turn();
    } else {
      align_to(frame(0), type(), 1);
    }
    move_frames();
    if (settings_.target == AlignedTo::kMean) {
      const Shape samples{settings_.shape.samples()};
      Array mean = place_.allocate({run_.output.dtype(), samples});
      const Array* const aligned = &run_.output;
      combine_frames({aligned->dtype(), settings_.frames, samples, true}, {&aligned, 1}, {}, {}, mean, place_);
      align_to(mean.data(), mean.dtype(), 0);
      move_frames();
    }
    report();
  }

 private:
  [[nodiscard]] DType type() const { return run_.input().dtype(); }
  [[nodiscard]] const std::byte* frame(Index i) const {
    return run_.input().data() + i * settings_.shape.samples() * size_of(type());
  }

  // Gives each aligner its share of the frames from `first` on. A card has one, which stays on this thread.
  void share_out(Index first, const std::function<void(Aligner&, Index begin, Index end)>& work) {
    const Index count = settings_.frames - first;
    const Index shares = std::min(std::ssize(aligners_), count);
    if (shares == 1) return work(aligners_[0], first, settings_.frames);
    place_.workers.for_ranges(shares, 1, [&](Index share, Index /*end*/) {
      work(aligners_[share], first + share * count / shares, first + (share + 1) * count / shares);
    });
  }

  void align_to(const void* reference, DType reference_type, Index first) {
    share_out(first, [&](Aligner& aligner, Index begin, Index end) {
      aligner.set_reference(reference, reference_type, place_);
      for (Index i = begin; i < end; ++i) found_[i] = aligner.align(frame(i), type(), place_);
    });
  }

  // A frame that follows one without a match is aligned again, to the last that had one.
  void align_in_turn() {
    const auto align_pair = [&](Aligner& aligner, Index earlier, Index later) {
      aligner.set_reference(frame(earlier), type(), place_);
      found_[later] = aligner.align(frame(later), type(), place_);
    };
    share_out(1, [&](Aligner& aligner, Index begin, Index end) {
      for (Index i = begin; i < end; ++i) align_pair(aligner, i - 1, i);
    });
    for (Index i = 1, anchor = 0; i < settings_.frames; ++i) {
      if (anchor != i - 1) align_pair(aligners_[0], anchor, i);
      if (!found_[i].matches) continue;
      found_[i].pose = chained(found_[anchor].pose, found_[i].pose, settings_.shape.aspect);
      anchor = i;
    }
  }

  void move_frames() {
    const FrameShape& shape = settings_.shape;
    const bool interleaved = shape.channel_stride == 1;
    Warping warping{.sample = type(),
                    .interpolation = settings_.interpolation,
                    .volume = shape.volume,
                    .channels = interleaved ? shape.channels : 1,
                    .fill = {NAN, NAN, NAN, NAN}};
    std::ranges::copy(shape.extent.along, warping.in.extent);
    std::ranges::copy(shape.stride, warping.in.stride);
    warping.out = warping.in;
    for (Index i = 0; i < settings_.frames; ++i) {
      found_[i].pose = rounded(found_[i].pose);
      // A frame without a match is moved out of sight.
      const Pose beyond{{0, 0, 2.0 * shape.extent.along[2] + 8}};
      write_matrix(found_[i].matches ? found_[i].pose : beyond, shape, {1, 1, 1}, warping.matrix);
      choose_arithmetic(warping);
      for (int channel = 0; channel < (interleaved ? 1 : shape.channels); ++channel) {
        const Index start = i * shape.samples() + channel * shape.channel_stride;
        apply_warping(warping, run_.input().data() + start * size_of(type()),
                      {run_.output.data() + start * size_of(run_.output.dtype()), run_.output.dtype()}, place_);
      }
    }
  }

  void report() const {
    Rows table{{"dz", "dy", "dx", "angle", "score"}};
    std::vector<std::string> unmatched;
    for (const Alignment& own : found_) {
      const auto [dz, dy, dx] = own.pose.shift;
      for (const double value : {dz, dy, dx, std::rint(own.pose.angle / kRadiansInDegree * 1e4) / 1e4})
        table.values.push_back(own.matches ? value : NAN);
      table.values.push_back(own.score);
      if (!own.matches) unmatched.push_back(std::to_string(&own - found_.data()));
    }
    if (!run_.further.empty() && run_.further[0].buffer)
      place_.put(run_.further[0].data(), table.values.data(), run_.further[0].spec.bytes());
    run_.result.facts = {{"unmatched", Index{std::ssize(unmatched)}}, {"shifts", std::move(table)}};
    if (unmatched.empty()) return;
    const std::string which =
        settings_.frames == 1
            ? ""
            : fmt::format("{} {} of ", unmatched.size() == 1 ? "frame" : "frames", excerpt(join(unmatched, ", ")));
    place_.log->note(
        fmt::format("{}{} matched nothing, and became NaN.{}", which, run_.names[0],
                    settings_.rigid || settings_.shape.volume ? "" : " A turned frame needs --model rigid."));
  }

  const RegisterSettings& settings_;
  std::vector<Aligner>& aligners_;
  const Run& run_;
  const Workspace& place_;
  std::vector<Alignment> found_;
};

}  // namespace
}  // namespace alignment

RegisterProblem::RegisterProblem(std::vector<Spec> samples, const RegisterSettings& settings, bool wants_table)
    : settings_(settings) {
  inputs = std::move(samples);
  output = {filtered_type(inputs[0].dtype), inputs[0].shape};
  further.emplace_back();
  constexpr DType kReal = DType::kFloat64;
  if (wants_table)
    further[0] =
        table_spec(settings.frames, {{"dz", kReal}, {"dy", kReal}, {"dx", kReal}, {"angle", kReal}, {"score", kReal}});
  keeps_records = true;
}

Cost RegisterProblem::cost(const Variant& variant) const {
  using alignment::CoarseSearch;
  const alignment::FrameShape& shape = settings_.shape;
  const alignment::LevelShape top = alignment::pyramid_levels(shape.extent, settings_.rigid).back();
  const double angles = CoarseSearch::angle_count(shape, top, settings_.rigid);
  const auto searched = static_cast<double>(element_count(CoarseSearch::padded_shape(top.extent)));
  const bool twice = settings_.target == AlignedTo::kMean;
  const auto alignments = static_cast<double>(settings_.frames * (twice ? 2 : 1));
  const auto elements = static_cast<double>(shape.extent.count());
  constexpr double kScalarCode = 4;  // the CPU's peak rate is that of its vectors
  constexpr double kWait = 3e-5;     // seconds for which a card idles while the host reads an answer
  return {.bytes = footprint() + alignments * 100 * elements,
          .flops = alignments * (variant.on_gpu() ? 1 : kScalarCode) *
                   ((shape.volume ? 900 : 600) * elements + 80 * angles * searched),
          .launches = alignments * (80 + 8 * angles),
          .scratch = alignment::most_aligners(settings_, variant.on_gpu()) *
                         alignment::Aligner::bytes_for(shape, settings_.rigid, variant.on_gpu()) +
                     (twice ? output->bytes() / settings_.frames : 0),
          .delay = variant.on_gpu() ? alignments * (100 + angles) * kWait : 0};
}

Step RegisterProblem::prepare(const Variant& /*variant*/, const Workspace& workspace) const {
  const Index count =
      std::min<Index>(alignment::most_aligners(settings_, workspace.card != nullptr), workspace.workers.threads());
  const auto aligners = std::make_shared<std::vector<alignment::Aligner>>();
  aligners->reserve(count);
  for (Index i = 0; i < count; ++i) aligners->emplace_back(settings_.shape, settings_.rigid, workspace);
  return [this, aligners](const Run& run) { alignment::Registration(settings_, *aligners, run).run(); };
}

}  // namespace gpukit
