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
  constexpr size_t kLongestName = 200;
  std::vector<std::string> entries;
  for (const Member& member : members) {
    if (member.description.empty() == numeric) continue;
    if (entries.size() == kMostListed) return join(entries, ", ") + " and more";
    entries.push_back(printable(member.name.substr(0, kLongestName)) +
                      (numeric ? " (" + member.description + ")" : ""));
  }
  return join(entries, ", ");
}

}  // namespace

void Reading::note(const InputFile& file, std::string_view what) const {
  host.log->note(fmt::format("{}: {}", file.name(), what));
}

Reading Reading::with_rooted_part() const {
  Reading rooted = *this;
  if (!part.empty() && !part.starts_with('/')) rooted.part.insert(0, "/");
  return rooted;
}

double claimed_bytes(const Spec& spec) {
  auto bytes = static_cast<double>(size_of(spec.dtype));
  for (const Index extent : spec.shape) bytes *= static_cast<double>(std::max<Index>(extent, 1));
  return std::ranges::count(spec.shape, 0) > 0 && bytes < 0x1p52 ? 0 : bytes;
}

std::string describe_array(const Spec& spec) {
  return fmt::format("{} {}", describe_extents(spec.shape), name_of(spec.dtype));
}

Spec from_file(Spec spec, std::string_view format) {
  spec.metadata.origin.format = format;
  if (spec.dtype == DType::kUint8 || spec.dtype == DType::kUint16) spec.metadata.levels.depth = spec.dtype;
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

size_t choose_member(const std::vector<Member>& members, std::string_view format, const InputFile& file,
                     const Reading& reading) {
  const auto numeric = [](const Member& member) { return !member.description.empty(); };
  const auto main = [&](const Member& member) { return numeric(member) && !member.auxiliary; };
  const auto count = std::ranges::count_if(members, numeric);
  const bool has_one = count == 1 || std::ranges::count_if(members, main) == 1;
  for (const Member& member : reading.settings.lists ? members : std::vector<Member>())
    reading.contents.list.push_back(
        {{"name", member.name}, {"holds", numeric(member) ? member.description : "no numbers"}});
  if (reading.settings.lists && reading.part.empty() && !has_one && !members.empty()) throw OnlyListed(format);
  if (count == 0) {
    file.reject(members.empty()
                    ? "holds no array. It may be truncated."
                    : fmt::format("holds no array of numbers, only {}. Text, tables, cell arrays and objects "
                                  "are not read; save the numbers by themselves.",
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
  auto first = std::ranges::find_if(members, main);
  if (first == members.end()) first = std::ranges::find_if(members, numeric);
  if (!has_one) {
    refuse("{0} holds {1} arrays: {2}. Name one, as in {0}:{3}.", file.name(), count, list_of(members, true),
           printable(first->name));
  }
  if (std::ssize(members) > count) {
    reading.note(file, fmt::format("read {}, and left out what is not numbers: {}.", excerpt(first->name),
                                   list_of(members, false)));
  }
  return static_cast<size_t>(first - members.begin());
}

}  // namespace gpukit::io
