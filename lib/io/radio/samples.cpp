#include "lib/io/radio/samples.hpp"

#include "kernels/cast/convert.hpp"
#include "lib/arrays/conversion.hpp"
#include "lib/core/text.hpp"
#include "lib/io/files/gzip.hpp"
#include "lib/io/files/scanner.hpp"
#include "lib/io/headers.hpp"
#include "lib/io/sound/samples.hpp"
#include "lib/system/vectorised.hpp"

namespace gpukit::io {
namespace {

// Integers are centred, and scaled to [-1, 1).
template <class Stored>
void to_unit_range(const std::byte* stored, std::span<float> values) {
  constexpr bool kInteger = std::is_integral_v<Stored>;
  using Wide = std::conditional_t<sizeof(Stored) <= 2, float, double>;
  constexpr Wide kHalfRange = kInteger ? static_cast<Wide>(std::uint64_t{1} << (8 * sizeof(Stored) - 1)) : 1;
  constexpr Wide kMiddle = std::is_unsigned_v<Stored> ? kHalfRange : 0;
  vectorised([in = reinterpret_cast<const Stored*>(stored), out = values.data(), count = values.size()] {
    for (size_t i = 0; i < count; ++i)
      out[i] = static_cast<float>((static_cast<Wide>(in[i]) - kMiddle) * (1 / kHalfRange));
  });
}

class RadioSource final : public FileSource {
 public:
  RadioSource(InputFile file, RadioLayout layout, std::string_view format, const Reading& reading)
      : FileSource(std::move(file)), layout_(std::move(layout)), as_stored_(reading.settings.stored) {
    const RadioType& type = layout_.type;
    const RadioLayout::Stretch& last = layout_.stretches.back();
    if (last.offset > layout_.end) file_.reject("is truncated.");
    const Index instant = type.bytes() * layout_.channels;
    if (const Index left = (layout_.end - last.offset) % instant; left > 0) {
      reading.note(file_, fmt::format("ignoring its last {}, less than a whole sample.", counted(left, "byte")));
      reading.leave_out("its last bytes");
    }
    Spec spec{floating_type(type.complex, as_stored_ && type.part == DType::kFloat64),
              {last.first + (layout_.end - last.offset) / instant}};
    if (layout_.channels > 1) spec.shape.push_back(layout_.channels);
    if (as_stored_ && type.integer_bits() > 0) spec.dtype = type.part;
    if (as_stored_ && type.integer_bits() > 0 && type.complex) spec.shape.push_back(2);
    if (!as_stored_ && type.part == DType::kFloat64)
      reading.note(file_, "its doubles are read in single precision. --stored keeps them.");
    spec.metadata.sample_rate = layout_.sample_rate;
    spec.metadata.origin.sound_bits = type.integer_bits();
    if (layout_.header) attach_header(spec, layout_.header);
    set_spec(spec, format);
  }

  ByteReader reader() override {
    return [this](Index offset, std::span<std::byte> bytes) { read(offset, bytes); };
  }

  Array load(const Workspace& host) override {
    Array array = host.allocate(spec());
    host.workers.for_ranges(spec().bytes(), Slot::kBytes,
                            [&](Index begin, Index end) { read(begin, {array.data() + begin, array.data() + end}); });
    return array;
  }

 private:
  void read(Index offset, std::span<std::byte> bytes) const {
    const DType part = layout_.type.part;
    if (as_stored_ || part == DType::kFloat32) return read_stored(offset, bytes);
    std::span values(reinterpret_cast<float*>(bytes.data()), bytes.size() / sizeof(float));
    std::vector<std::byte> stored(std::min<size_t>(values.size(), kGrain) * size_of(part));
    for (Index done = 0; done < std::ssize(values); done += kGrain) {
      const std::span piece = values.subspan(done, std::min(kGrain, std::ssize(values) - done));
      read_stored((offset / Index{sizeof(float)} + done) * size_of(part),
                  std::span(stored).first(piece.size() * size_of(part)));
      visit(part, [&]<class Stored>(Stored) {
        if constexpr (std::is_arithmetic_v<Stored>) to_unit_range<Stored>(stored.data(), piece);
      });
    }
  }

  // `offset` counts the samples' own bytes, as if nothing stood between the stretches.
  void read_stored(Index offset, std::span<std::byte> bytes) const {
    const Index instant = layout_.type.bytes() * layout_.channels;
    const auto& stretches = layout_.stretches;
    for (std::span rest = bytes; !rest.empty();) {
      const auto next = std::ranges::upper_bound(stretches, offset / instant, {}, &RadioLayout::Stretch::first);
      const Index count =
          next == stretches.end() ? std::ssize(rest) : std::min(std::ssize(rest), next->first * instant - offset);
      file_.read((next - 1)->offset + offset - (next - 1)->first * instant, rest.first(count));
      rest = rest.subspan(count);
      offset += count;
    }
    if (layout_.type.big_endian) swap_values(bytes, layout_.type.part);
  }

  RadioLayout layout_;
  bool as_stored_;
};

}  // namespace

const Choices<RadioType>& raw_radio_types() {
  static const Choices<RadioType> kTypes{
      {"cf32", {DType::kFloat32}}, {"cs16", {DType::kInt16}}, {"cs8", {DType::kInt8}}, {"cu8", {DType::kUint8}}};
  return kTypes;
}

const RadioType* radio_type_of_name(std::string_view path) {
  const std::string name = lower_case(path.substr(0, path.size() - (asks_for_gzip(path) ? 3 : 0)));
  for (const auto& [extension, type] : raw_radio_types()) {
    if (name.ends_with("." + extension)) return &type;
  }
  return nullptr;
}

std::unique_ptr<Source> open_radio(InputFile file, RadioLayout layout, std::string_view format,
                                   const Reading& reading) {
  return std::make_unique<RadioSource>(std::move(file), std::move(layout), format, reading);
}

RadioWriter::RadioWriter(const Beginning& beginning, OutputFile& file, const RadioType& type, Index start)
    : start_(beginning), spool_(file, beginning.settings.scratch_folder), type_(type), offset_(start) {}

Sink::Opened RadioWriter::open() {
  clipped_ = 0;
  spool_.reserve(end());
  const DType whole = start_.spec.dtype;
  const DType given = is_complex(whole) ? floating_type(false, is_double(whole)) : whole;
  if (type_.integer_bits() == 0) return {packing_writer(spool_, offset_, {given, type_.part}, start_.host.workers)};
  return {[this, given](Index offset, std::span<const std::byte> bytes) {
    const Workers& workers = start_.host.workers;
    const Index size = size_of(type_.part);
    workers.for_ranges(std::ssize(bytes) / size_of(given), 4 * kGrain, [&](Index begin, Index end) {
      std::vector<std::int32_t> levels(static_cast<size_t>(end - begin));
      clipped_ += quantise(bytes.data() + begin * size_of(given), given, type_.integer_bits(), levels, workers);
      std::vector<std::byte> stored(levels.size() * size);
      const DType signed_type = find_dtype('i', size).value();
      cast_values({levels.data(), DType::kInt32, stored.data(), signed_type, end - begin}, workers);
      if (type_.part != signed_type) flip_signs(stored, size);
      spool_.write_at(offset_ + (offset / size_of(given) + begin) * size, as_text(stored));
    });
  }};
}

void RadioWriter::finish_at(Index size) {
  spool_.finish(size, start_.host.workers);
  note_clipped(clipped_, start_);
}

void accept_raw_radio(const Spec& spec, const OutputSettings& /*settings*/, const std::string& name) {
  if (!is_complex(spec.dtype) || !vector_length(spec.shape)) {
    refuse("the result is {}, but {} holds one channel of complex samples. Write a .sigmf or .wav file.",
           describe_array(spec), name);
  }
}

std::unique_ptr<ArrayWriter> begin_raw_radio(const Beginning& beginning, DType part) {
  if (beginning.spec.metadata.sample_rate > 0)
    beginning.note(fmt::format("it does not keep the rate of {} Hz. SigMF does.", beginning.spec.metadata.sample_rate));
  return std::make_unique<RadioWriter>(beginning, beginning.file, RadioType{part});
}

}  // namespace gpukit::io
