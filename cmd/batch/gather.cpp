#include "cmd/batch/gather.hpp"

#include <ranges>
#include <utility>

#include "lib/arrays/conversion.hpp"
#include "lib/core/derive.hpp"
#include "lib/engine/runner.hpp"
#include "lib/engine/transfer.hpp"
#include "lib/ops/stack/join.hpp"

namespace gpukit::batch {
namespace {

bool is_table(const Spec& spec) { return !spec.metadata.columns.empty() || spec.metadata.row_names; }

bool can_join(const Spec& a, const Spec& b) {
  if (a.dtype != b.dtype || a.metadata.columns != b.metadata.columns) return false;
  return is_table(a) ? std::ranges::equal(a.shape | std::views::drop(1), b.shape | std::views::drop(1)) && is_table(b)
                     : a.shape == b.shape;
}

std::string describe_result(const Spec& spec) {
  return fmt::format("{} {}{}", describe(spec.shape), name_of(spec.dtype),
                     is_table(spec) ? " with the columns " + excerpt(join(spec.metadata.columns, ", ")) : "");
}

}  // namespace

class Gatherer::PartSink final : public Sink {
 public:
  PartSink(Gatherer& whole, Index position, std::string input)
      : whole_(whole), position_(position), input_(std::move(input)) {}

  [[nodiscard]] Needs needs() const override { return {.file = true}; }

  Opened open(const Spec& spec, const Workspace& /*host*/) override {
    return {[this, start = whole_.add(position_, input_, spec)](Index offset, std::span<const std::byte> bytes) {
      whole_.file_.write(start + offset, bytes);
    }};
  }

  Written write(const Array& array, const Workspace& host) override {
    if (array.spec.sparse()) return write(to_dense(array, host), host);
    open(array.spec, host).writer(0, {array.data(), static_cast<size_t>(array.spec.bytes())});
    return {array.spec};
  }

  void commit() override {}

 private:
  Gatherer& whole_;
  Index position_;
  std::string input_;
};

std::unique_ptr<Sink> Gatherer::sink_for(Index position, const std::string& input) {
  return std::make_unique<PartSink>(*this, position, input);
}

void Gatherer::require_same_meaning(const std::string& input, const Spec& spec) {
  const auto meaning_of = [](const Spec& each) {
    const Metadata& own = each.metadata;
    return std::tie(own.dims, own.levels, own.sample_rate, own.time_unit, own.length_unit, own.origin.record);
  };
  if (std::ranges::any_of(kinds_.inputs, [&](const Spec& seen) { return meaning_of(seen) == meaning_of(spec); }))
    return;
  Request with_new = kinds_;
  with_new.inputs.push_back(spec);
  with_new.names.push_back("the result of " + input);
  require_joinable(with_new);
  kinds_ = std::move(with_new);
}

// Returns where the part's bytes go.
Index Gatherer::add(Index position, const std::string& input, const Spec& spec) {
  const std::scoped_lock lock(mutex_);
  if (const Part* const other = parts_.empty() ? nullptr : &parts_.begin()->second;
      other != nullptr && !can_join(other->spec, spec)) {
    refuse(
        "the result of {} is {}, but that of {} is {}. --gather needs the same shape, type and columns from every "
        "input.",
        input, describe_result(spec), other->input, describe_result(other->spec));
  }
  require_same_meaning(input, spec);
  parts_.insert_or_assign(position, Part{input, spec, end_});
  return std::exchange(end_, end_ + spec.bytes());
}

Spec Gatherer::joined_spec() const {
  const Spec& first = parts_.begin()->second.spec;
  const auto rows = std::make_shared<RowNames>(RowNames{"input"});
  for (const auto& [position, part] : parts_)
    rows->names.insert(rows->names.end(), is_table(first) ? part.spec.shape[0] : 1, part.input);
  IndexMap map = IndexMap::identity(first.shape);
  if (!is_table(first)) map.axes.emplace(map.axes.begin());
  map.axes[0].extent = std::ssize(rows->names);
  Request all;
  for (const auto& [position, part] : parts_) all.inputs.push_back(part.spec);
  Spec whole = derive(first, map);
  whole.metadata = joined_metadata(all, map);
  if (!is_table(first)) return whole;
  const auto own = std::make_shared<RowNames>();
  for (const auto& [position, part] : parts_) {
    if (const auto& names = part.spec.metadata.row_names) {
      own->title = names->title;
      own->names.insert(own->names.end(), names->names.begin(), names->names.end());
    }
  }
  if (!own->names.empty() && own->names.size() == rows->names.size()) rows->second = own;
  whole.metadata.row_names = rows;
  return whole;
}

void Gatherer::write(Session& session, const std::string& path, const CommonOptions& common) const {
  if (parts_.empty()) refuse("there is no input, so --gather has nothing to write.");
  std::map<Index, const Part*> by_end;  // of each part's bytes in the joined array
  Index size = 0;
  for (const auto& [position, part] : parts_) by_end.try_emplace(size += part.spec.bytes(), &part);
  const ByteReader reader = [&](Index offset, std::span<std::byte> bytes) {
    for (auto next = by_end.upper_bound(offset); !bytes.empty(); ++next) {
      const auto [end, part] = *next;
      const auto count = std::min(bytes.size(), static_cast<size_t>(end - offset));
      file_.read(part->offset + part->spec.bytes() - (end - offset), bytes.first(count));
      bytes = bytes.subspan(count);
      offset = end;
    }
  };

  // The engine does the writing, as it does for convert.
  Graph graph;
  const Declaration& convert = *std::ranges::find(session.catalogue, "convert", &Declaration::name);
  graph.stages.push_back(
      {&convert, convert.make(), {graph.add_value("the results")}, {}, {graph.add_value("the results")}});
  MemoryQuota quota(common.settings, 1);
  const std::unique_ptr<Sink> sink =
      io::open_sink(path, io::settings_that_apply(path, common.output_settings), session.job);
  const Output output{graph.stages[0].results, sink.get()};
  Report report;
  Runner(session.runtime, graph, common.settings, quota, session.workers(common.settings.threads))
      .run({std::make_shared<Operand>(graph.names[0], source_of(joined_spec(), reader)), nullptr}, {&output, 1},
           session.console, report);
}

}  // namespace gpukit::batch
