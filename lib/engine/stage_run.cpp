#include "lib/engine/stage_run.hpp"

#include "lib/core/conversion.hpp"
#include "lib/engine/streaming.hpp"
#include "lib/engine/transfer.hpp"

namespace gpukit {
namespace {

// The same values under the result's metadata.
SharedArray relabelled(const SharedArray& array, const Metadata& metadata) {
  if (array->spec.metadata == metadata) return array;
  Array view{array->spec, array->card, Buffer(array->buffer.get(), [array](std::byte*) {}), array->csr};
  view.spec.metadata = metadata;
  return std::make_shared<Array>(std::move(view));
}

}  // namespace

SharedArray StageRun::run() {
  const Span span(tally.timeline, stage.declaration->name);
  const auto& order = planned.choice.order;
  report.reason = planned.choice.reason;
  if (!planned.problem->note.empty()) workspace.log->note(planned.problem->note);
  const double computed = tally.compute;
  for (auto variant = order.begin();;) {
    report.variant = *variant;
    const Cost cost = planned.problem->cost(**variant);
    report.bytes = planned.problem->footprint();
    report.flops = cost.counted ? cost.flops : 0;
    const Tally before = tally;
    try {
      const SharedArray result = attempt(**variant);
      report.compute = tally.compute - computed;
      return result && planned.result ? relabelled(result, planned.result->metadata) : nullptr;
    } catch (const Error& error) {
      // A place that lacks memory for one variant is given up, since its other variants are slower by far.
      const bool declined = dynamic_cast<const Declined*>(&error) != nullptr;
      const bool no_memory = !declined && error.kind() == ErrorKind::kMemory;
      const Variant& failed = **variant++;
      while (no_memory && variant != order.end() && (*variant)->on_gpu() == failed.on_gpu()) ++variant;
      if (variant == order.end() || (!no_memory && !declined)) throw;
      const std::string_view message = error.what();
      report.reason = fmt::format("{} could not run: {}", failed.name, message.substr(0, message.find(". ")));
      tally.clipped = before.clipped;
    }
  }
}

SharedArray StageRun::attempt(const Variant& variant) {
  const Problem& problem = *planned.problem;
  // A stage that only forwards its input stays where that is.
  if (problem.forwards && inputs[0]->card() == workspace.card &&
      problem.inputs[0].sparse() == inputs[0]->spec().sparse())
    return run_whole(variant, workspace);
  if (problem.band_rows > 0 && sink != nullptr && !settings.verify && planned.result) {
    if (const Sink::BandWriter write = sink->open_bands(*planned.result)) {
      run_in_bands(variant, variant.on_gpu() ? workspace : workspace.on_host(), write);
      return nullptr;
    }
  }
  if (!variant.on_gpu()) return run_whole(variant, workspace.on_host());

  const bool cuttable = !problem.cuttable_axes().empty() && planned.result && planned.result->stored() > 0;
  const Index arrays = resident_bytes(problem, planned.input_types, planned.result_type());
  const Index scratch = planned.prepared == &variant ? 0 : problem.cost(variant).scratch;
  constexpr Index kAlwaysTried = Index{64} << 20;  // asking the card what is free would take longer than such a job
  if (arrays + scratch > std::min(kAlwaysTried, workspace.budget->limit - workspace.budget->used)) {
    Index room = allowance.room(*workspace.card);
    for (const auto& input : inputs) room += input->card() == workspace.card ? input->spec().bytes() : 0;
    if (cuttable && arrays + scratch > room) return run_in_pieces(variant);
    if (arrays > room) {
      fail(ErrorKind::kMemory, "this job needs about {} of GPU memory, but it may use {}. Use --backend cpu{}.",
           describe_bytes(static_cast<double>(arrays + scratch)), describe_bytes(static_cast<double>(room)),
           settings.memory_limit < INT64_MAX ? ", or raise --memory-limit" : "");
    }
  }
  try {
    return run_whole(variant, workspace);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kMemory || !cuttable) throw;
  }
  return run_in_pieces(variant);
}

std::vector<std::string> StageRun::names() const {
  std::vector<std::string> result;
  for (const auto& input : inputs) result.push_back(input->name());
  return result;
}

std::vector<Share> StageRun::other_cards(std::vector<Shelf<Stream>::Lease>& streams) {
  std::vector<std::string> selectors = settings.more_devices;
  if (selectors == std::vector<std::string>{"all"}) {
    selectors.clear();
    for (int i = 0; i < runtime.platform().device_count(); ++i) {
      if (i != workspace.card->device().index()) selectors.push_back(std::to_string(i));
    }
  }
  std::vector<Share> shares;
  for (const std::string& selector : selectors) {
    Card& card = runtime.card(selector);
    Share& share =
        shares.emplace_back(Share{{workspace.workers, workspace.log, workspace.host_memory, &card,
                                   streams.emplace_back(card.lease_stream()).get(), &allowance.budget(card)}});
    for (const auto& input : inputs)
      share.inputs.push_back(
          input->fetch(false, share.workspace, tally, card_decodes(*planned.problem, settings)).get());
  }
  return shares;
}

void StageRun::decode_together() {
  std::vector<Tally> tallies(inputs.size(), {.timeline = tally.timeline});
  const Charge charge(tally.read);
  workspace.workers.for_ranges(std::ssize(inputs), 1, [&](Index i, Index /*end*/) {
    inputs[i]->get_ready(workspace.on_host(), [] { return false; }, tallies[i]);
  });
}

SharedArray StageRun::run_whole(const Variant& variant, const Workspace& place) {
  const Problem& problem = *planned.problem;
  if (inputs.size() > 2) decode_together();
  std::vector<SharedArray> arrays;
  for (size_t i = 0; i < inputs.size(); ++i)
    arrays.push_back(inputs[i]->fetch(problem.inputs[i].sparse(), place, tally, card_decodes(problem, settings)));
  if (planned.prepared != &variant) {
    const Phase phase(tally, &Tally::startup, "startup");
    planned.release_step();
    planned.step = problem.prepare(variant, place);
    planned.prepared = &variant;
  }
  std::vector<Shelf<Stream>::Lease> streams;
  const std::vector<Share> others =
      stage.declaration->splits && variant.on_gpu() ? other_cards(streams) : std::vector<Share>();
  Leeway leeway;
  for (const Backend backend : {Backend::kKernel, Backend::kLibrary, Backend::kCpu}) {
    if (stage.variant == nullptr && allows(settings.backend, backend)) leeway.backends.push_back(backend);
  }
  const auto outcome =
      Execution{problem, planned.step, names(), planned.result_type(), settings.repeat, others, &leeway}.run(
          arrays, place, report.result, tally);
  runtime.mark_loaded(variant.library);
  if (!leeway.used.empty() && leeway.used != variant.name) {
    report.variant = &*std::ranges::find(stage.declaration->variants, leeway.used, &Variant::name);
    report.reason = fmt::format("{} handed over to it, having seen the values", variant.name);
  }
  report.shortfall = leeway.shortfall;
  if (leeway.shortfall.empty()) verify(outcome.raw);
  return outcome.result;
}

SharedArray StageRun::run_in_pieces(const Variant& variant) {
  const Workspace host = workspace.on_host();
  const Spec result = planned.result.value_or(Spec());
  const std::vector<std::string> input_names = names();
  planned.release_step();
  Streaming streaming{.problem = *planned.problem,
                      .variant = variant,
                      .names = input_names,
                      .result_type = result.dtype,
                      .repeat = settings.repeat};
  for (const auto& input : inputs) {
    streaming.inputs.push_back({input->spec().dtype, input->spec().shape});
    streaming.readers.push_back(input->reader(host, tally));
  }

  // Pieces go straight to a file that takes them in any order. Otherwise they are put together on the host.
  const Sink::Opened file = sink != nullptr && !settings.verify ? sink->open(result) : Sink::Opened();
  std::shared_ptr<Array> whole;
  if (file.writer && !file.in_order) {
    streaming.writer = file.writer;
  } else {
    if (settings.verify) streaming.result_type = planned.problem->output.value_or(result).dtype;
    whole = std::make_shared<Array>(host.allocate(result.with(streaming.result_type)));
    streaming.writer = writer_of(*whole);
  }

  // A library may want more scratch than was estimated; smaller pieces then fit.
  constexpr Index kSmallestShare = 8;
  std::optional<Error> first_failure;
  for (Index share = 1;; share *= 2) {
    try {
      report.pieces = streaming.run(allowance.room(*workspace.card) / share, workspace, tally);
      break;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kMemory) throw;
      if (!first_failure) first_failure = error;
      if (share == kSmallestShare) throw Error(*first_failure);
    }
  }
  runtime.mark_loaded(variant.library);
  if (!whole) return nullptr;
  verify(whole);
  if (whole->dtype() == result.dtype) return whole;
  auto rounded = std::make_shared<Array>(host.allocate(result));
  tally.clipped +=
      cast_values({whole->data(), whole->dtype(), rounded->data(), result.dtype, result.stored()}, host.workers);
  return rounded;
}

void StageRun::run_in_bands(const Variant& variant, const Workspace& place, const Sink::BandWriter& write) {
  const Problem& problem = *planned.problem;
  const Workspace host = workspace.on_host();
  Box box = Box::whole(problem.output.value_or(Spec()).shape);
  report.pieces = 0;
  for (const Index rows = box.extent[0]; box.begin[0] < rows; box.begin[0] += box.extent[0], ++report.pieces) {
    box.extent[0] = std::min(problem.band_rows, rows - box.begin[0]);
    const Piece piece = problem.piece(box);
    const Step step = piece.problem->prepare(variant, place);
    report.result.clear();
    SharedArray band = Execution{*piece.problem, step, {}, planned.result_type(), settings.repeat}
                           .run({}, place, report.result, tally)
                           .result;
    if (band->card != nullptr) band = std::make_shared<Array>(download(*band, host, tally));
    const Phase phase(tally, &Tally::write, "write");
    write(*band, host);
  }
}

// The reference reads the inputs from their files where it can, so that it would notice a damaged upload too.
void StageRun::verify(const SharedArray& raw) {
  if (!settings.verify || stage.declaration->plain) return;
  const Workspace host = workspace.on_host();
  const Span span(tally.timeline, "verify");
  Tally uncounted;
  std::vector<const Array*> originals;
  for (size_t i = 0; i < inputs.size(); ++i)
    originals.push_back(inputs[i]->fetch(planned.problem->inputs[i].sparse(), host, uncounted).get());
  const SharedArray result = raw->card == nullptr ? raw : std::make_shared<Array>(download(*raw, host, uncounted));
  const Check check =
      element_count(result->shape()) > 0 ? planned.problem->check(originals, *result, host.workers) : Check();
  report.check = check;
  if (check.passed()) return;
  fail(ErrorKind::kAnswer,
       "{} ({}) differs from the reference by {:.3g}, where {:.3g} is allowed. Try another --backend.",
       stage.declaration->name, report.variant->name, check.error, check.tolerance);
}

}  // namespace gpukit
