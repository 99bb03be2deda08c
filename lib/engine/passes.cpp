// The executor's passes: which tasks share their tiles, how large those are, and where their results go.
#include <algorithm>
#include <set>
#include <utility>

#include "lib/arrays/conversion.hpp"
#include "lib/engine/executor.hpp"

namespace gpukit {
namespace {

// Larger tiles are no faster, and leave the first read and the last write with less to overlap.
constexpr Index kAmpleTile = Index{192} << 20;

// Where a problem offers both, a fold that keeps its whole result on the host is for small results. One that maps reads
// its input more than once, so it is for when the margins of even the thinnest tile would crowd the `room`.
bool runs_as_fold(const Task& task, Index host_room, Index room) {
  const std::optional<Fold> fold = task.problem->fold();
  if (!fold || task.problem->tile_axes().empty()) return fold.has_value();
  if (!fold->map) return task.result->bytes() <= host_room / 16;
  Box thinnest = Box::whole(fold->domain);
  const auto longest = std::ranges::max_element(fold->domain) - fold->domain.begin();
  thinnest.begin[longest] = std::exchange(thinnest.extent[longest], 1) / 2;
  return task.problem->tile(thinnest).problem->footprint() > static_cast<double>(room) / 32;
}

// Further results cannot be cut into tiles, but a fold may fill them as it finishes.
bool folds_all_results(const Problem& problem) {
  const std::optional<Fold> fold = problem.fold();
  return fold && !fold->map && !fold->appends && problem.tile_axes().empty();
}

// The last round of a fold that maps, as a problem with tiles.
class MappedProblem final : public Problem {
 public:
  MappedProblem(const Problem& whole, const Fold& fold) : Problem(whole), whole_(whole), fold_(fold) {}

  [[nodiscard]] Cost cost(const Variant& variant) const override { return whole_.cost(variant); }
  [[nodiscard]] Step prepare(const Variant& /*variant*/, const Workspace& /*workspace*/) const override { return {}; }
  [[nodiscard]] std::vector<size_t> tile_axes() const override { return all_axes(fold_.domain.size()); }
  [[nodiscard]] Tile tile(const Box& box) const override { return fold_.map(box); }

 private:
  const Problem& whole_;
  const Fold& fold_;
};

// Shares of the host's room. Tiles take half, and the results that have to wait take what the chunks leave.
constexpr Index kDecodingShare = 4;
constexpr Index kShareBesideChunks = 8;

}  // namespace

bool Executor::has_tiles(const Task& task) const {
  const Problem& problem = *task.problem;
  return (!task.result || task.result->stored() > 0) &&
         (problem.further.empty() ? !problem.tile_axes().empty() || problem.fold() : folds_all_results(problem));
}

// The sink that is all that wants a value, once the tasks before `next` have run. Otherwise null.
Sink* Executor::only_sink_of(ValueId value, size_t next) const {
  const std::vector<size_t> awaiting = outputs_awaiting(value);
  if (job_.settings.sparse_outputs) return nullptr;  // the entries are picked from the whole matrix
  if (is_read_from(next, value) || awaiting.size() != 1 || job_.outputs[awaiting[0]].values.size() > 1) return nullptr;
  return job_.outputs[awaiting[0]].sink;
}

// A task that fits in memory is still better run in tiles if it needs only a small part of a file, or if a large file
// has to be decoded for it and nothing will need the result whole.
bool Executor::gains_from_tiles(size_t index) const {
  constexpr Index kReadInNoTime = Index{1} << 20;
  const Task& task = (*tasks_)[index];
  if (task.inputs.empty()) return streams_from_nothing(index);
  const auto is_in_file = [&](ValueId value) {
    Operand& input = *values_[value];
    return input.spec().bytes() > kReadInNoTime && input.is_read_in_parts() && input.bytes_in(nullptr) == 0 &&
           input.card() == nullptr;
  };
  if (std::ranges::none_of(task.inputs, is_in_file) || !has_tiles(task)) return false;
  const std::optional<Fold> fold = task.problem->fold();
  const Tile whole = fold ? fold->part(Box::whole(fold->domain)) : task.problem->tile(Box::whole(task.result->shape));
  for (size_t i = 0; i < task.inputs.size(); ++i) {
    const Operand& input = *values_[task.inputs[i]];
    if (!is_in_file(task.inputs[i])) continue;
    if (element_count(whole.inputs[i].extent) < input.spec().stored() / 2) return true;
    if (input.chunk_shape() && input.spec().bytes() > kLargestDecodedWhole && !plan_->rereads()) return true;
  }
  return false;
}

// A display's watchdog ends a kernel after two to five seconds, and the CUDA context with it. So on such a card a long
// task is cut into at least this many tiles.
Index Executor::tiles_for_watchdog(const Task& task, const Variant& variant) const {
  constexpr double kLongestSeconds = 0.5;
  Card* const card = job_.workspace.card;
  if (!variant.on_gpu() || !card->device().limits_kernel_time() || !has_tiles(task)) return 1;
  const CardRates rates = job_.runtime.rates().find_or_measure(job_.settings, *card);
  return 1 + static_cast<Index>(seconds_on_card(*task.problem, variant, rates) / kLongestSeconds);
}

// A large result that is made from no input gains nothing from being whole.
bool Executor::streams_from_nothing(size_t index) const {
  constexpr Index kLargestWhole = Index{256} << 20;
  const Task& task = (*tasks_)[index];
  if (!task.result || !has_tiles(task) || task.result->bytes() <= kLargestWhole) return false;
  Sink* const sink = only_sink_of(task.results[0], index + 1);
  const Workspace host = job_.workspace.on_host();
  return sink != nullptr && (sink->open_bands(*task.result, host) || sink->open(*task.result, host).boxes);
}

// Empty unless these tasks run in one place, and all that they leave behind has one shape.
std::optional<Pass> Executor::pass_of(size_t index, size_t count, const Variant& variant) const {
  Pass pass{std::span(*tasks_).subspan(index, count), {}, {}, {}, specs_};
  std::optional<bool> on_gpu;
  for (const Task& task : pass.tasks) {
    const Variant& own = pass.variants.empty() ? variant : task.variant();
    pass.variants.push_back(&own);
    if (!has_tiles(task) || (!task.problem->forwards && on_gpu.value_or(own.on_gpu()) != own.on_gpu())) return {};
    if (!task.problem->forwards) on_gpu = own.on_gpu();
    const ValueId value = task.results[0];
    const Index host_room = room_in(nullptr);
    if (runs_as_fold(task, host_room, own.on_gpu() ? std::min(host_room, room_in(job_.workspace.card)) : host_room)) {
      if (&task != &pass.tasks.back()) return {};
      pass.fold = task.problem->fold();
      if (count > 1 && pass.fold->rereads()) return {};
    } else if (&task == &pass.tasks.back() || is_read_from(index + count, value) || !outputs_awaiting(value).empty()) {
      pass.results.push_back(value);
    }
  }
  const auto covers_domain = [&](ValueId value) { return specs_[value]->shape == pass.domain(); };
  if (element_count(pass.domain()) == 0 || !std::ranges::all_of(pass.results, covers_domain)) return {};
  return pass;
}

// Tiles are made of whole chunks of the sinks, and are no thinner than those of the inputs.
Shape Executor::chunk_for(const Pass& pass, size_t next) const {
  Shape chunk;
  const auto cover = [&](const Shape& other) {
    if (chunk.empty()) chunk = other;
    for (size_t axis = 0; axis < other.size(); ++axis) chunk[axis] *= divide_up(other[axis], chunk[axis]);
  };
  for (const ValueId value : pass.fold&& pass.fold->map ? pass.tasks[0].results : pass.results) {
    if (Sink* const sink = only_sink_of(value, next)) cover(sink->open(*specs_[value], job_.workspace.on_host()).chunk);
  }
  for (const Task& task : pass.tasks) {
    for (const ValueId value : task.inputs) {
      if (values_[value] && specs_[value]->shape == pass.domain())
        cover(values_[value]->chunk_shape().value_or(Shape()));
    }
  }
  return chunk;
}

// How many of the files that a pass reads have chunks.
Index Executor::chunked_inputs(const Pass& pass) const {
  std::set<ValueId> chunked;
  for (const Task& task : pass.tasks) {
    for (const ValueId value : task.inputs) {
      if (values_[value] && values_[value]->chunk_shape()) chunked.insert(value);
    }
  }
  return std::ssize(chunked);
}

// Takes as many tasks as can share tiles without doubling their work. Returns how many.
size_t Executor::run_in_tiles(size_t index, const Variant& variant) {
  constexpr Index kSlack = 16;         // a sixteenth of the room is left for constants and counters
  constexpr Index kSmallestShare = 8;  // a library may want more scratch than was estimated; smaller tiles then fit
  for (Task& task : *tasks_) task.release_step();
  make_room();
  std::optional<Error> first_failure;
  for (size_t count = tasks_->size() - index, share = 1; count > 0;) {
    std::optional<Pass> pass = pass_of(index, count, variant);
    if (!pass) {
      --count;
      continue;
    }
    const bool on_gpu = std::ranges::any_of(pass->tasks, [&](const Task& task) {
      return !task.problem->forwards && pass->variants[&task - pass->tasks.data()]->on_gpu();
    });
    for (const Task& task : pass->tasks) {
      for (const ValueId value : task.inputs) {
        if (values_[value]) values_[value]->reader(job_.workspace.on_host(), counters_);
      }
    }
    // Half of the host's room is for the results that have to wait there. A card's tiles may visit the other half, to
    // be checked or encoded.
    Index room = on_gpu ? room_in(job_.workspace.card) : room_in(nullptr) / 2;
    pass->chunk = chunk_for(*pass, index + count);
    const Index card_room = room;
    const bool chunked = !pass->chunk.empty() || chunked_inputs(*pass) > 0;
    if (job_.settings.verify || job_.settings.host_memory_limit != kNoLimit || chunked)
      room = std::min(room, room_in(nullptr) / 2);
    const auto for_a_tile = [&](Index all) {
      return (all - all / kSlack) / TileRun::kLanes / static_cast<Index>(share);
    };
    const Index enough = pass->tasks[0].inputs.empty() ? kAmpleTile / 4 : kAmpleTile;
    Index most = for_a_tile(room);
    Cut cut = cut_to_fit(*pass, most, enough);
    // Wider tiles decode fewer chunks twice, and a card's scratch takes nothing from the host.
    while (chunked && !job_.settings.verify && !pass->fold && 2 * most <= for_a_tile(card_room) && !cut.is_in_bands()) {
      const Cut wider = cut_to_fit(*pass, 2 * most, enough);
      if (tile_traffic(*pass, wider) > for_a_tile(room)) break;
      std::tie(cut, most) = std::pair(wider, 2 * most);
    }
    for (size_t i = 0; i < count; ++i)
      cut = cut_at_least(*pass, cut, tiles_for_watchdog(pass->tasks[i], *pass->variants[i]));
    const Index bytes = tile_bytes(*pass, cut);
    if (count > 1 && (bytes > most || recomputation(*pass, cut) > 2)) {
      --count;
      continue;
    }
    if (bytes > most && first_failure) break;
    if (bytes > most) {
      fail(ErrorKind::kMemory, "even in pieces, this job needs {} of {} memory, but it may use {}. Raise {}.",
           describe_bytes(static_cast<double>(bytes) * TileRun::kLanes * (on_gpu ? 1 : 2) * kSlack / (kSlack - 1)),
           on_gpu ? "GPU" : "host", describe_bytes(static_cast<double>(on_gpu ? room : 2 * room)),
           on_gpu && room == room_in(job_.workspace.card) ? "--memory-limit or use --backend cpu"
                                                          : "--host-memory-limit");
    }
    const std::vector<StageReport> reports = job_.report.stages;
    bool irrevocable = false;
    try {
      run_pass(index, *pass, cut, on_gpu ? job_.workspace : job_.workspace.on_host(), irrevocable);
      return count;
    } catch (const Error& error) {
      const bool declined = dynamic_cast<const Declined*>(&error) != nullptr;
      if (!declined && error.kind() != ErrorKind::kMemory) throw;
      if (irrevocable) throw Error(ErrorKind::kDevice, error.what());  // no other variant may start the file again
      job_.report.stages = reports;
      if (declined && count == 1) throw;
      if (!first_failure) first_failure = error;
      if (count == 1 && share == kSmallestShare) break;
      (declined || share == kSmallestShare) ? count = share = 1 : share *= 2;
    }
  }
  throw first_failure.value_or(
      Error(ErrorKind::kMemory, "this job does not fit in memory, and cannot be cut into tiles."));
}

// `irrevocable` is set once a band has gone to a sink that cannot take it again.
void Executor::run_pass(size_t index, const Pass& planned, const Cut& cut, const Workspace& place, bool& irrevocable) {
  const Workspace host = place.on_host();
  const Index chunked = chunked_inputs(planned);
  const Index decoding_room = room_in(nullptr) / kDecodingShare / std::max<Index>(chunked, 1);
  Pass pass = planned;
  TileRun run{pass, cut, job_.settings};
  for (size_t i = 0; i < pass.tasks.size(); ++i) {
    const Task& task = pass.tasks[i];
    begin_stage(task, *pass.variants[i]);
    run.names.push_back(names_of(task));
    for (const ValueId value : task.inputs) {
      if (values_[value]) run.readers[value] = values_[value]->reader(host, counters_, decoding_room);
    }
  }
  run.reports = job_.report.stages;
  if (run.readers.empty()) run.lanes = 1;  // its progress then runs in order

  // Tiles go straight to the one sink that wants them, if it can take them so. Otherwise the result is put together.
  Index memory_left = room_in(nullptr) / (chunked > 0 || !pass.chunk.empty() ? kShareBesideChunks : 2);
  Operands stored(pass.results.size());
  for (size_t i = 0; i < pass.results.size(); ++i) {
    const Spec& spec = *specs_[pass.results[i]];
    TileTarget& target = run.targets.emplace_back();
    if (Sink* const sink = only_sink_of(pass.results[i], index + pass.tasks.size())) {
      if (const Sink::Opened file = sink->open(spec, host); !file.in_order) target = {file.writer, file.boxes};
      if (const auto bands =
              !target.bytes && !target.boxes && cut.is_in_bands() ? sink->open_bands(spec, host) : nullptr) {
        target.boxes = [&irrevocable, bands, dtype = spec.dtype](const Region& band, const Workspace& where) {
          irrevocable = true;
          bands(borrowed({dtype, band.box.extent}, nullptr, band.values), where);
        };
      }
    }
    if (target.bytes || target.boxes) continue;
    const Store store = store_for(pass.results[i], memory_left);
    stored[i] = store.operand;
    target.bytes = store.writer;
  }
  std::optional<GrowingStore> appended;
  if (pass.fold && pass.fold->appends) {
    appended.emplace(*pass.tasks.back().result, job_.settings.scratch_folder);
    pass.fold->add = [&, add = pass.fold->add](const Box& box, const Array& partial) {
      add(box, partial);
      appended->append(partial, host);
    };
  }
  do {
    run.run(place, counters_);
  } while (pass.fold && pass.fold->again && pass.fold->again());

  for (size_t i = 0; i < pass.tasks.size(); ++i) {
    Index& pieces = job_.report.stages[pass.tasks[i].stage].pieces;
    pieces = std::max(pieces, cut.count());
    job_.runtime.mark_loaded(pass.variants[i]->library);
  }
  for (size_t i = 0; i < pass.results.size(); ++i) {
    values_[pass.results[i]] = stored[i];
    if (stored[i]) continue;
    const size_t output = outputs_awaiting(pass.results[i])[0];
    report_output(output, job_.outputs[output].values[0],
                  {job_.outputs[output].sink->as_stored(*specs_[pass.results[i]])});
  }
  if (pass.fold) finish_fold(pass, appended ? appended->finish("the result") : nullptr);
  if (!pass.fold || !pass.fold->map) return;
  run.readers.clear();
  Task mapping = pass.tasks[0];
  mapping.problem = std::make_shared<MappedProblem>(*pass.tasks[0].problem, *pass.fold);
  run_pass(index, {{&mapping, 1}, pass.variants, mapping.results, {}, specs_, pass.chunk}, cut, place, irrevocable);
}

// `appended` is the result of a fold that appends.
void Executor::finish_fold(const Pass& pass, const std::shared_ptr<Operand>& appended) {
  const Workspace host = job_.workspace.on_host();
  const Task& last = pass.tasks.back();
  const bool makes_array = last.result && !pass.fold->map;
  Array folded = appended      ? Array{appended->spec()}
                 : makes_array ? host.allocate(*last.problem->output)
                               : Array{last.result.value_or(Spec())};
  std::vector<Array> further;
  for (const std::optional<Spec>& spec : last.problem->further)
    further.push_back(spec ? host.allocate(*spec) : Array());
  // The facts are reported even if the fold fails.
  StepResult told;
  Facts& reported = job_.report.stages[last.stage].result;
  try {
    pass.fold->finish({{}, names_of(last), folded, host, told, nullptr, further});
  } catch (...) {
    reported = merged(std::move(reported), told.facts);
    throw;
  }
  reported = merged(std::move(reported), told.facts);
  for (size_t i = 0; i < further.size(); ++i) {
    if (!further[i].buffer) continue;
    const ValueId value = last.results[i + 1];
    further[i].spec = *specs_[value];
    values_[value] = std::make_shared<Operand>(job_.graph.names[value], std::make_shared<Array>(std::move(further[i])));
  }
  if (!makes_array) return;
  if (appended) {
    values_[last.results[0]] = appended;
    specs_[last.results[0]] = appended->spec();
    return;
  }
  if (folded.dtype() != last.result_type()) folded = cast_array(folded, last.result_type(), host);
  if (last.problem->length_varies) specs_[last.results[0]]->shape = folded.shape();
  folded.spec = *specs_[last.results[0]];
  values_[last.results[0]] = std::make_shared<Operand>("the result", std::make_shared<Array>(std::move(folded)));
}

}  // namespace gpukit
