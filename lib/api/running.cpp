// A graph's plan, its run, and the way of its results into the caller's arrays.
#include "lib/api/named_graph.hpp"

namespace gpukit::api {
namespace {

// Getting memory from the system or the driver takes longer than many a run, so this much waits for the next one.
constexpr Index kIdleOnHost = Index{512} << 20;
constexpr Index kIdleOnCard = Index{2} << 30;
constexpr Index kKeptScratch = Index{16} << 20;  // of each step

[[noreturn]] void fail_forked() {
  fail(ErrorKind::kNoGpu,
       "this process was forked from one that had started the GPU, and CUDA cannot be used after that. Start workers "
       "by spawn, as with multiprocessing.get_context('spawn').");
}

}  // namespace

Card* NamedGraph::card_for(const DLTensor& tensor, const std::string& name, StreamHandle stream) {
  const std::optional<int> index = card_of(tensor, name);
  if (!index) return nullptr;
  if (is_forked_from_gpu()) fail_forked();
  Card& card = runtime_.card(std::to_string(*index));
  card.device().wait_for(stream);
  return &card;
}

// On a card, `stream` is given one that must last as long as the workspace.
Workspace NamedGraph::place_of(Card* card, ObjectPool<Stream>::Lease& stream) {
  if (!quota_) quota_.emplace(options_.settings, 1);
  Workspace place{workers(), &record_, &runtime_.host_memory(), card, nullptr, nullptr, quota_->host_budget()};
  if (card == nullptr) return place;
  stream = card->lease_stream();
  place.stream = stream.get();
  place.budget = &quota_->budget(*card);
  return place;
}

// `card` has the inputs, if any has.
void NamedGraph::make_runner(Card* card) {
  options_.settle(graph_);
  Settings settings = options_.settings;
  settings.kept_scratch = settings.keeps_factors ? INT64_MAX : kKeptScratch;
  settings.inputs_on_card = card != nullptr;
  if (card != nullptr && !settings.device.empty() && &runtime_.card(settings.device) != card)
    refuse("the device is '{}', but the arrays are on GPU {}. Leave the option out.", settings.device,
           card->device().index());
  if (card != nullptr) settings.device = std::to_string(card->device().index());
  if (is_forked_from_gpu()) {
    if (!allows(settings.backend, Backend::kCpu)) fail_forked();
    settings.backend = BackendOption::kCpu;
  }
  if (const std::string forced = job_.setting("NVIDIA_TF32_OVERRIDE"); !forced.empty() && forced != "0")
    record_.note("NVIDIA_TF32_OVERRIDE is set, so cuBLAS may keep only three digits of float32. Unset it.");
  runner_.emplace(runtime_, graph_, settings, *quota_, workers());
  runners_card_ = card;
}

// A brief run stays on the caller's thread. Starting another would show in its time, and nobody wants to interrupt it.
bool NamedGraph::is_brief(const Plan& plan) const {
  if (!plan.complete() || !files_.empty() || options_.settings.repeat > 0 ||
      (plan.wants_gpu() && runners_card_ == nullptr))
    return false;
  return std::ranges::all_of(plan.tasks, [&](const Task& task) {
    const Cost cost = task.problem->cost(task.variant());
    const bool on_gpu = task.variant().on_gpu();
    return task.problem->footprint() < (on_gpu ? 4e9 : 1e6) && cost.flops < (on_gpu ? 4e12 : 1e7) &&
           cost.launches < 100;
  });
}

void NamedGraph::plan() {
  require_idle();
  if (graph_.stages.empty()) refuse("the graph has no stage to run.");
  planned_ = false;
  record_.report = {};
  record_.paths.clear();
  ObjectPool<Stream>::Lease none;
  const Workspace host = place_of(nullptr, none);
  Card* card = nullptr;
  for (const Input& input : inputs_) {
    if (input.card != nullptr && card != nullptr && input.card != card)
      refuse("the arrays are on different GPUs. Copy them to one.");
    if (input.card != nullptr) card = input.card;
  }
  if (!runner_ || card != runners_card_) make_runner(card);

  std::vector<FileRead> read;
  operands_.assign(graph_.names.size(), nullptr);
  for (const Input& input : inputs_) {
    if (!input.operand && input.path.empty())
      refuse("{} has no values. Set them before each run.", graph_.names[input.value]);
    operands_[input.value] = input.operand;
    if (input.operand) continue;
    const bool for_option = std::ranges::any_of(
        graph_.stages, [&](const Stage& stage) { return std::ranges::count(stage.option_arrays, input.value) > 0; });
    operands_[input.value] =
        options_.open(input.path, {for_option ? "an option" : "", least_scale_of(input.value, graph_, directions_)},
                      job_, host, read);
  }
  files_.clear();
  outputs_.resize(wishes_.size());
  for (size_t i = 0; i < wishes_.size(); ++i) {
    Wish& wish = wishes_[i];
    record_.paths.push_back(wish.path);
    outputs_[i].values.assign(1, wish.value);
    outputs_[i].sink = &wish.array;
    if (wish.path.empty()) continue;
    require_nothing_lost(read, wish.path, job_);
    const io::OutputSettings& all = options_.output_settings;
    outputs_[i].sink = files_
                           .emplace_back(io::open_sink(
                               wish.path, wishes_.size() > 1 ? io::settings_that_apply(wish.path, all) : all, job_))
                           .get();
  }
  const Plan& plan = runner_->plan(operands_, outputs_, record_);
  const bool shapes_hold = !options_.settings.sparse_outputs && std::ranges::none_of(plan.tasks, [](const Task& task) {
    return task.problem->length_varies;
  });
  for (Wish& wish : wishes_) {
    const std::optional<Spec>& spec = plan.specs[plan.as_written(wish.value)];
    wish.array.expect(spec && shapes_hold && wish.path.empty() ? &*spec : nullptr);
  }
  brief_ = is_brief(plan);
  planned_ = true;
}

void NamedGraph::execute() {
  const Charge total(record_.report.total);
  runner_->run_planned(std::move(operands_), outputs_, record_, record_.report);
  for (Wish& wish : wishes_) {
    ObjectPool<Stream>::Lease stream;
    wish.array.finish(place_of(wish.array.target() ? wish.array.target()->card() : nullptr, stream),
                      record_.report.counters);
  }
}

// No view of the caller's memory outlives its run, but for the matrix whose factors are kept.
void NamedGraph::drop_inputs() {
  planned_ = false;
  operands_.clear();
  files_.clear();
  for (Input& input : inputs_) {
    if (!options_.settings.keeps_factors || &input != &inputs_.front()) input.operand.reset();
  }
}

bool NamedGraph::run(int milliseconds, RunRecord& told) {
  const auto hand_over = [&] {
    drop_inputs();
    std::swap(told.report, record_.report);
    std::swap(told.paths, record_.paths);
    told.notes = std::exchange(record_.notes, {});
  };
  try {
    if (!running_.valid()) {
      if (!planned_) plan();
      brief_ ? execute() : void(running_ = std::async(std::launch::async, [this] { execute(); }));
    }
    if (running_.valid()) {
      if (milliseconds >= 0 && running_.wait_for(std::chrono::milliseconds(milliseconds)) != std::future_status::ready)
        return false;
      running_.get();
    }
  } catch (...) {
    cancel();
    hand_over();
    if (current_error().kind() == ErrorKind::kMemory) runtime_.trim_pools(0, 0);
    throw;
  }
  hand_over();
  if (!brief_ || runners_card_ != nullptr) runtime_.trim_pools(kIdleOnHost, kIdleOnCard);
  return true;
}

void NamedGraph::cancel() {
  job_.cancelled = true;
  running_ = {};  // which waits
  job_.cancelled = false;
  drop_inputs();
  for (Wish& wish : wishes_) wish.array.forget();
}

ArrayResult& NamedGraph::array_of(const gpukit_result& result) {
  require_idle();
  const auto wish = std::ranges::find(wishes_, &result, [](const Wish& each) { return &each.array.description(); });
  if (wish == wishes_.end()) refuse("that result is not one of this graph's.");
  return wish->array;
}

void NamedGraph::store(const gpukit_result& result, const DLTensor& tensor, StreamHandle stream) {
  ArrayResult& array = array_of(result);
  const std::string name = "the array for a result";
  CallersArray target(tensor, card_for(tensor, name, stream), name);
  const auto own = target.extent();
  const bool apart = std::ranges::none_of(
      inputs_, [&](const Input& input) { return input.extent.first < own.second && own.first < input.extent.second; });
  Card* const card = target.card();
  array.aim_at(std::move(target), apart);
  if (result.state != GPUKIT_RESULT_READY) return;
  ObjectPool<Stream>::Lease copying;
  RunCounters uncounted;
  array.finish(place_of(card, copying), uncounted);
  if (!brief_) runtime_.trim_pools(kIdleOnHost, kIdleOnCard);
}

void NamedGraph::store_sparse(const gpukit_result& result, const gpukit_sparse& matrix) {
  array_of(result).store_sparse(matrix);
}

}  // namespace gpukit::api
