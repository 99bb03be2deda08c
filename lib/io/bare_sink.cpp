#include "lib/io/bare_sink.hpp"

#include "lib/arrays/profiles.hpp"

namespace gpukit::io {
namespace {

Spec bare(Spec spec) {
  Metadata& metadata = spec.metadata;
  metadata.geometry = {};
  metadata.colours = {};
  metadata.camera.reset();
  metadata.location.clear();
  return spec;
}

Array bare(const Array& array) {
  Array view = borrowed(bare(array.spec), array.card, array.data());
  view.csr = array.csr;
  return view;
}

class BareSink final : public Sink {
 public:
  BareSink(std::unique_ptr<Sink> sink, std::string name) : sink_(std::move(sink)), name_(std::move(name)) {}

  [[nodiscard]] Needs needs() const override { return sink_->needs(); }
  void accept(const Spec& spec) const override { sink_->accept(bare(spec)); }
  [[nodiscard]] Spec as_stored(const Spec& spec) const override { return sink_->as_stored(spec); }

  Opened open(const Spec& spec, const Workspace& host) override {
    return applies_profile(spec) ? Opened() : sink_->open(bare(spec), host);
  }

  BandWriter open_bands(const Spec& spec, const Workspace& host) override {
    return applies_profile(spec) ? BandWriter() : sink_->open_bands(bare(spec), host);
  }

  Written write(const Array& array, const Workspace& host) override {
    if (!applies_profile(array.spec)) return sink_->write(bare(array), host);
    const std::optional<Array> managed = with_profile_applied(array, host);
    if (!managed) host.log->note(name_ + ": the input's ICC profile could not be applied, and was left out.");
    return sink_->write(bare(managed ? *managed : array), host);
  }

  void write_together(std::span<const Array* const> arrays, const Workspace& host) override {
    std::vector<Array> views;
    std::vector<const Array*> pointers;
    views.reserve(arrays.size());
    for (const Array* const array : arrays) pointers.push_back(&views.emplace_back(bare(*array)));
    sink_->write_together(pointers, host);
  }

  std::optional<Written> write_on_card(const Array& array, const Workspace& workspace) override {
    return applies_profile(array.spec) ? std::nullopt : sink_->write_on_card(bare(array), workspace);
  }

  void sync() override { sink_->sync(); }
  void commit() override { sink_->commit(); }

 private:
  [[nodiscard]] bool applies_profile(const Spec& spec) const { return needs().picture && has_own_colours(spec); }

  std::unique_ptr<Sink> sink_;
  std::string name_;
};

}  // namespace

std::unique_ptr<Sink> without_metadata(std::unique_ptr<Sink> sink, std::string name) {
  return std::make_unique<BareSink>(std::move(sink), std::move(name));
}

}  // namespace gpukit::io
