#include "lib/io/charts/writer.hpp"

#include "lib/arrays/conversion.hpp"
#include "lib/io/charts/curves.hpp"
#include "lib/io/charts/heat_map.hpp"
#include "lib/io/pictures/fitting.hpp"

namespace gpukit::io {
namespace {

class ChartWriter final : public ArrayWriter {
 public:
  ChartWriter(Beginning beginning, const Format& format)
      : start_(std::move(beginning)), format_(format), chart_(*start_.spec.metadata.chart) {
    start_.host.host_budget = nullptr;  // a page is small, and the same whatever the job's limit
  }

  Sink::Opened open() override {
    const Spec& spec = start_.spec;
    image_.reset();
    const auto add = [this, &spec](const Region& part, const Workspace& host) {
      if (chart_.is_image()) return (image_ ? *image_ : image_.emplace(spec)).add(part, host.workers);
      if (!values_.buffer) values_ = start_.host.allocate(spec);
      copy_part(part, {values_.data(), Box::whole(spec.shape)}, part.box, size_of(spec.dtype));
    };
    return {.boxes = add, .chunk = Shape(spec.rank(), 1)};
  }

  void finish() override {
    const Workspace& host = start_.host;
    const Drawing drawing = [&](Canvas& canvas) {
      if (chart_.is_image()) return image_.value().draw(canvas, start_.settings.tone, host);
      if (!chart_.inked && values_.dtype() != DType::kFloat64) values_ = cast_array(values_, DType::kFloat64, host);
      draw_curves(canvas, chart_, values_);
    };
    if (&format_ == &kSvg) return start_.file.append(draw_svg({&drawing, 1}));
    const Array page = draw_pixels(drawing, host);
    const Toned fitted = fit_picture(page, format_, OutputSettings(), start_.file.name(), host);
    format_.write({fitted.picture, start_.file, start_.settings, host});
  }

 private:
  Beginning start_;
  const Format& format_;
  const Chart& chart_;
  std::optional<HeatMap> image_;
  Array values_;
};

}  // namespace

std::unique_ptr<ArrayWriter> begin_chart(const Beginning& beginning, const Format& format) {
  return std::make_unique<ChartWriter>(beginning, format);
}

}  // namespace gpukit::io
