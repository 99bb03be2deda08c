#include "lib/io/codecs.hpp"

#include <algorithm>

namespace gpukit::io {
namespace {

class LazySource final : public Source {
 public:
  LazySource(Spec spec, std::function<Array(const Workspace&)> load) : spec_(std::move(spec)), load_(std::move(load)) {}

  [[nodiscard]] const Spec& spec() const override { return spec_; }

  Array load(const Workspace& host) override {
    Array array = load_(host);
    array.spec.metadata = spec_.metadata;
    return array;
  }

 private:
  Spec spec_;
  std::function<Array(const Workspace&)> load_;
};

std::string list_of(const std::vector<Member>& members, bool numeric) {
  constexpr size_t kMostListed = 100;
  std::vector<std::string> entries;
  for (const Member& member : members) {
    if (member.description.empty() == numeric) continue;
    if (entries.size() == kMostListed) return join(entries, ", ") + " and more";
    entries.push_back(excerpt(member.name) + (numeric ? " (" + member.description + ")" : ""));
  }
  return join(entries, ", ");
}

}  // namespace

void Reading::note(const InputFile& file, std::string_view what) const {
  host.log->note(fmt::format("{}: {}", file.name(), what));
}

Spec from_file(Spec spec, std::string_view format) {
  spec.metadata.origin.format = format;
  if (spec.dtype == DType::kUint8 || spec.dtype == DType::kUint16) spec.metadata.depth = spec.dtype;
  return spec;
}

std::unique_ptr<Source> lazy_source(Spec spec, std::string_view format, std::function<Array(const Workspace&)> load) {
  return std::make_unique<LazySource>(from_file(std::move(spec), format), std::move(load));
}

std::unique_ptr<Source> loaded_source(Array array, std::string_view format) {
  const auto owner = std::make_shared<Array>(std::move(array));
  return lazy_source(owner->spec, format, [owner](const Workspace& /*host*/) {
    return Array{owner->spec, nullptr, Buffer(owner->buffer.get(), [owner](std::byte*) {}), owner->csr};
  });
}

size_t choose_member(const std::vector<Member>& members, const InputFile& file, const Reading& reading) {
  const auto numeric = [](const Member& member) { return !member.description.empty(); };
  const auto count = std::ranges::count_if(members, numeric);
  if (count == 0) {
    file.reject(members.empty() ? "holds no array. It may be truncated."
                                : fmt::format("holds no array of numbers, only {}. Text, cell arrays and objects are "
                                              "not read; save the numbers by themselves.",
                                              list_of(members, false)));
  }
  if (members.size() > 1) reading.leave_out("the other things that it holds");
  if (!reading.part.empty()) {
    const auto found = std::ranges::find(members, reading.part, &Member::name);
    if (found == members.end() || !numeric(*found)) {
      refuse("{} has no array of numbers called '{}'. It holds {}.", file.name(), reading.part, list_of(members, true));
    }
    return static_cast<size_t>(found - members.begin());
  }
  const auto first = std::ranges::find_if(members, numeric);
  if (count > 1) {
    refuse("{0} holds {1} arrays: {2}. Name one, as in {0}:{3}.", file.name(), count, list_of(members, true),
           excerpt(first->name));
  }
  if (members.size() > 1) {
    reading.note(file, fmt::format("read {}, and left out what is not numbers: {}.", excerpt(first->name),
                                   list_of(members, false)));
  }
  return static_cast<size_t>(first - members.begin());
}

}  // namespace gpukit::io
