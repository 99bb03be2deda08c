#include "lib/io/radio/sigmf.hpp"

#include <filesystem>

#include "lib/io/containers/attributes.hpp"
#include "lib/io/files/siblings.hpp"
#include "lib/io/radio/samples.hpp"
#include "lib/io/radio/tar.hpp"
#include "lib/io/sound/samples.hpp"

namespace gpukit::io {
namespace {

struct SigmfHeader final : FileHeader {
  Attributes description;
  Index samples = 0;
};

// Such as "ci16_le". A type of one byte has no order.
std::string sigmf_name_of(const RadioType& type) {
  return fmt::format("{}{}{}{}", type.complex ? 'c' : 'r', kind_of(type.part), 8 * size_of(type.part),
                     size_of(type.part) == 1 ? ""
                     : type.big_endian       ? "_be"
                                             : "_le");
}

class SigmfDescription {
 public:
  // The JSON is `size` bytes of `file`.
  SigmfDescription(const InputFile& file, Index offset, Index size) : file_(file) {
    constexpr Index kMostBytes = 64 << 20;
    constexpr int kDeepest = 64;
    if (size > kMostBytes) file.reject("has a SigMF description of more than 64 MiB.");
    const auto limit_depth = [&](int depth, Attributes::parse_event_t /*event*/, Attributes& /*value*/) {
      if (depth > kDeepest) file.reject("has a SigMF description that is nested too deeply.");
      return true;
    };
    json_ = Attributes::parse(file.text(offset, size), limit_depth, false);
    if (!global().is_object()) file.reject("is not a SigMF description: it is not JSON, or has no \"global\" object.");
    if (member_of(global(), "core:metadata_only") == true)
      file.reject("describes a recording, but comes without its samples.");
  }

  [[nodiscard]] const Attributes& global() const { return member_of(json_, "global"); }

  // For samples that lie from `begin` to `end` of their file.
  [[nodiscard]] RadioLayout layout(Index begin, Index end, const Reading& reading) const {
    constexpr Index kMostChannels = 1 << 16;
    RadioLayout layout{type(),
                       count_in(global(), "core:num_channels", 1),
                       {{0, begin}},
                       end - count_in(global(), "core:trailing_bytes", 0)};
    if (layout.channels < 1 || layout.channels > kMostChannels)
      file_.reject("has a core:num_channels of 0, or past 65536.");
    if (const Attributes& rate = member_of(global(), "core:sample_rate"); !rate.is_null()) {
      if (!rate.is_number() || rate < 1e-18 || rate > 1e18)
        file_.reject("has a core:sample_rate that is not a number above 0.");
      layout.sample_rate = rate;
    }
    const Index instant = layout.type.bytes() * layout.channels;
    const Attributes& captures = member_of(json_, "captures");
    for (const Attributes& capture : captures) {
      const Index skipped = count_in(capture, "core:header_bytes", 0);
      if (skipped == 0) continue;
      const auto [first, offset] = layout.stretches.back();
      const Index start =
          std::max<Index>(count_in(capture, "core:sample_start", 0) - count_in(global(), "core:offset", 0), 0);
      if (start < first || start - first > (end - offset) / instant)
        file_.reject("has captures out of order, or past its samples' end.");
      layout.stretches.push_back({start, offset + (start - first) * instant + skipped});
    }
    const auto header = std::make_shared<SigmfHeader>();
    header->description = json_;
    header->samples = layout.stretches.back().first + (layout.end - layout.stretches.back().offset) / instant;
    Attributes keywords = global();
    if (const Attributes frequency = only_frequency(captures); !frequency.is_null())
      keywords["core:frequency"] = frequency;
    header->entries = facts_of(keywords);
    header->coordinates = only_frequency(captures).dump();
    layout.header = header;
    if (captures.size() > 1 || !member_of(json_, "annotations").empty())
      reading.leave_out("its captures or annotations");
    return layout;
  }

  // Null if the receiver was tuned anew on the way.
  static Attributes only_frequency(const Attributes& captures) {
    if (!captures.is_array() || captures.empty()) return {};
    const auto frequency = [](const Attributes& capture) { return member_of(capture, "core:frequency"); };
    const auto is_same = [&](const Attributes& capture) { return frequency(capture) == frequency(captures[0]); };
    return std::all_of(captures.begin(), captures.end(), is_same) ? frequency(captures[0]) : Attributes();
  }

 private:
  [[nodiscard]] RadioType type() const {
    const Attributes& given = member_of(global(), "core:datatype");
    const std::string name = given.is_string() ? given.get<std::string>() : "";
    using enum DType;
    for (const DType part : {kInt8, kUint8, kInt16, kUint16, kInt32, kUint32, kFloat32, kFloat64}) {
      const RadioType type{part, name.starts_with('c'), name.ends_with("_be")};
      if (name == sigmf_name_of(type) || (size_of(part) == 1 && name == sigmf_name_of(type) + "_le")) return type;
    }
    file_.reject(fmt::format("has the core:datatype '{}', which is none of SigMF's, such as ci16_le or cf32_le.",
                             excerpt(name)));
  }

  [[nodiscard]] Index count_in(const Attributes& object, const std::string& key, Index otherwise) const {
    const Attributes& value = member_of(object, key);
    if (value.is_null()) return otherwise;
    const double count = value.is_number() ? value.get<double>() : -1;
    if (count < 0 || count > 0x1p53 || count != std::rint(count))
      file_.reject(fmt::format("has a {} that is not a count.", key));
    return static_cast<Index>(count);
  }

  const InputFile& file_;
  Attributes json_;
};

// A SigMF input's description, less what has stopped being true. Captures and annotations count samples, so they
// stay only if those have not moved.
std::string description_for(const Beginning& beginning, const RadioType& type) {
  const Spec& spec = beginning.spec;
  Attributes json{{"global", Attributes::object()},
                  {"captures", {{{"core:sample_start", 0}}}},
                  {"annotations", Attributes::array()}};
  if (const auto* const header = header_of<SigmfHeader>(spec)) {
    const Attributes& old = header->description;
    const Attributes& captures = member_of(old, "captures");
    json["global"] = member_of(old, "global");
    if (spec.metadata.geometry.placement.is_unmoved() && spec.shape[0] == header->samples) {
      if (captures.is_array()) json["captures"] = captures;
      if (member_of(old, "annotations").is_array()) json["annotations"] = member_of(old, "annotations");
      for (Attributes& capture : json["captures"]) {
        if (capture.is_object()) capture.erase("core:header_bytes");
      }
    } else {
      json["global"].erase("core:offset");
      if (const Attributes frequency = SigmfDescription::only_frequency(captures); !frequency.is_null())
        json["captures"][0]["core:frequency"] = frequency;
      if (captures.size() > 1 || !member_of(old, "annotations").empty())
        beginning.note(
            "the input's captures and annotations are left out, since they point to samples that have moved.");
    }
  }
  Attributes& global = json["global"];
  for (const char* key :
       {"core:sha512", "core:dataset", "core:trailing_bytes", "core:sample_rate", "core:data_doi", "core:meta_doi"})
    global.erase(key);
  global["core:datatype"] = sigmf_name_of(type);
  global["core:num_channels"] = spec.rank() == 2 ? spec.shape[1] : 1;
  global["core:version"] = "1.2.0";
  if (const double rate = sample_rate_of(spec, beginning.settings); rate > 0) global["core:sample_rate"] = rate;
  return json.dump(4) + "\n";
}

// SigMF has no integers of 24 bits. An input of unsigned ones keeps its type.
RadioType sigmf_type_for(const Beginning& beginning) {
  const Spec& spec = beginning.spec;
  const int bits = sample_bits(spec, beginning.settings);
  const auto* const header = header_of<SigmfHeader>(spec);
  const RadioType unsigned_type{find_dtype('u', std::max(bits == 24 ? 4 : bits / 8, 1)).value(),
                                is_complex(spec.dtype)};
  if (bits == 0) return {floating_type(false, is_double(spec.dtype)), unsigned_type.complex};
  if (header != nullptr &&
      member_of(member_of(header->description, "global"), "core:datatype") == sigmf_name_of(unsigned_type))
    return unsigned_type;
  return {find_dtype('i', size_of(unsigned_type.part)).value(), unsigned_type.complex};
}

// Either file of the pair may be the one that was named.
class SigmfPairWriter final : public ArrayWriter {
 public:
  explicit SigmfPairWriter(const Beginning& beginning)
      : partner_(std::make_unique<OutputFile>(sigmf_partner(beginning.file.name()), beginning.file.job())),
        names_samples_(beginning.file.name().ends_with("data")),
        samples_(beginning, names_samples_ ? beginning.file : *partner_, sigmf_type_for(beginning)) {
    (names_samples_ ? *partner_ : beginning.file).append(description_for(beginning, sigmf_type_for(beginning)));
  }

  Sink::Opened open() override { return samples_.open(); }
  void finish() override { samples_.finish(); }
  std::unique_ptr<OutputFile> take_second_file() override { return std::move(partner_); }

 private:
  std::unique_ptr<OutputFile> partner_;
  bool names_samples_;
  RadioWriter samples_;
};

class SigmfArchiveWriter final : public RadioWriter {
 public:
  explicit SigmfArchiveWriter(const Beginning& beginning)
      : RadioWriter(beginning, beginning.file, sigmf_type_for(beginning), kTarBlock) {}

  void finish() override {
    constexpr size_t kLongestStem = 43;  // twice that and an extension fit a header
    std::string stem = std::filesystem::path(start_.file.name()).stem();
    if (stem.size() > kLongestStem || !start_.file.name().ends_with(".sigmf")) stem = "recording";
    const std::string base = stem + "/" + stem;
    const std::string description = description_for(start_, sigmf_type_for(start_));
    const auto padding = [](Index size) { return std::string(static_cast<size_t>(modulo(-size, kTarBlock)), '\0'); };
    const std::string rest = padding(end()) + tar_header(base + ".sigmf-meta", std::ssize(description)) + description +
                             padding(std::ssize(description)) + std::string(2 * kTarBlock, '\0');
    spool_.write_at(0, tar_header(base + ".sigmf-data", end() - kTarBlock));
    spool_.write_at(end(), rest);
    finish_at(end() + std::ssize(rest));
  }
};

}  // namespace

std::unique_ptr<Source> open_sigmf_pair(const std::string& path, const Reading& reading) {
  const auto open = [&](const std::string& name) {
    return InputFile(name, reading.job, reading.settings.limit, [](const InputFile&, std::string_view) {});
  };
  const std::string described = path.ends_with("meta") ? path : sigmf_partner(path);
  const InputFile file = open(described);
  const SigmfDescription description(file, 0, file.size());
  std::string sampled = sigmf_partner(described);
  if (const Attributes& other = member_of(description.global(), "core:dataset"); other.is_string()) {
    const std::filesystem::path folder = std::filesystem::path(described).parent_path();
    sampled = (folder.empty() ? "." : folder) / other.get<std::string>();
    if (!lies_in_folder(reading.job.locate(sampled), reading.job.locate(folder.empty() ? "." : folder)))
      file.reject(
          fmt::format("has a core:dataset, {}, that leads outside its folder.", excerpt(other.get<std::string>())));
  }
  InputFile samples = open(sampled);
  RadioLayout layout = description.layout(0, samples.size(), reading);
  return open_radio(std::move(samples), std::move(layout), "SigMF", reading);
}

// FILE:NAME picks one of several recordings.
std::unique_ptr<Source> open_sigmf_archive(InputFile file, const Reading& reading) {
  const std::vector<TarMember> all = list_tar(file);
  std::vector<TarMember> described;
  std::vector<Member> recordings;
  for (const TarMember& member : all) {
    if (!member.name.ends_with(".sigmf-meta")) continue;
    described.push_back(member);
    recordings.push_back({std::filesystem::path(member.name).stem(), "a recording"});
  }
  if (recordings.empty()) file.reject("is a tar archive without a SigMF recording. Unpack it first.");
  const TarMember& meta = described[choose_member(recordings, "SigMF", file, reading)];
  const auto samples = std::ranges::find(all, sigmf_partner(meta.name), &TarMember::name);
  if (samples == all.end()) file.reject(fmt::format("lacks the samples of {}.", excerpt(meta.name)));
  RadioLayout layout =
      SigmfDescription(file, meta.offset, meta.size).layout(samples->offset, samples->offset + samples->size, reading);
  return open_radio(std::move(file), std::move(layout), "SigMF", reading);
}

void accept_sigmf(const Spec& spec, const OutputSettings& /*settings*/, const std::string& name) {
  if (spec.rank() < 1 || spec.rank() > 2 || spec.stored() == 0)
    refuse("the result is {}, but {} holds a vector or samples x channels, and cannot be empty.", describe(spec.shape),
           name);
  require_samples(spec, name);
}

std::unique_ptr<ArrayWriter> begin_sigmf(const Beginning& beginning) {
  if (sigmf_partner(beginning.file.name()).empty()) return std::make_unique<SigmfArchiveWriter>(beginning);
  return std::make_unique<SigmfPairWriter>(beginning);
}

}  // namespace gpukit::io
