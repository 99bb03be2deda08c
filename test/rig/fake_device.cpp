#include <cstdlib>
#include <cstring>
#include <fstream>
#include <nlohmann/json.hpp>
#include <thread>

#include "cmd/reports.hpp"
#include "lib/arrays/conversion.hpp"
#include "lib/system/stopwatch.hpp"
#include "test/rig/rig.hpp"

namespace gpukit::rig {
namespace {

bool has_fault(std::string_view name) {
  const char* const fault = std::getenv("RIG_FAULT");
  return fault != nullptr && fault == name;
}

std::uint64_t nanoseconds() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

struct CardState {
  int index = 0;
  Index capacity = 0;
  std::atomic<Index> used = 0;
  std::atomic<bool> poisoned = false;

  void record(const char* event, Index bytes) const {
    if (const char* const path = std::getenv("RIG_JOURNAL"))
      std::ofstream(path, std::ios::app) << fmt::format("{} {} {}\n", index, event, bytes);
  }

  void require_health() const {
    if (poisoned) fail(ErrorKind::kDevice, "the GPU failed: a fake illegal address.");
  }
};

class FakeStream final : public Stream {
 public:
  explicit FakeStream(const CardState& card) : card_(card) {}
  ~FakeStream() override { card_.record("close", 0); }

  void upload(void* device, const void* host, Index bytes) override {
    card_.record("upload", bytes);
    copy(device, host, bytes);
  }
  void download(void* host, const void* device, Index bytes) override {
    card_.record("download", bytes);
    copy(host, device, bytes);
  }
  void copy(void* to, const void* from, Index bytes) override {
    std::memcpy(to, from, static_cast<size_t>(bytes));
    if (bytes > 1000 && has_fault("copy")) static_cast<std::byte*>(to)[1000] = {};
  }
  void exercise(const Exercise& exercise) override {
    if (has_fault("crash")) std::abort();
    if (has_fault("hang")) std::this_thread::sleep_for(std::chrono::hours(1));
    if (exercise.kind == Exercise::kSpin) {
      exercise.a->low = nanoseconds();
      std::this_thread::sleep_for(std::chrono::nanoseconds(exercise.factor));
      exercise.a->high = nanoseconds();
      return;
    }
    for (Index i = 0; i < exercise.cells; ++i) exercise(i);
    if (exercise.kind == Exercise::kFill && has_fault("bit")) exercise.a[exercise.cells / 2].high |= 0xffff;
  }
  void zero(void* device, Index bytes) override { std::memset(device, 0, static_cast<size_t>(bytes)); }
  void cast(const Cast& cast, unsigned long long* clipped) override {
    *clipped += cast_values(cast, Workers(pool_, 1, never_));
  }
  void synchronize() override { card_.require_health(); }
  double time(const std::function<void()>& enqueue) override {
    const Stopwatch watch;
    enqueue();
    synchronize();
    return watch.seconds();
  }
  StreamHandle handle() override { fail(ErrorKind::kDevice, "a fake card runs no kernels."); }

 private:
  const CardState& card_;
  ThreadPool pool_;
  std::atomic<bool> never_ = false;
};

class FakeDevice final : public Device {
 public:
  explicit FakeDevice(int index) {
    const char* const memory = std::getenv("RIG_MEMORY");
    state_.index = index;
    state_.capacity = parse_bytes(memory != nullptr ? memory : "4G");
    state_.record("start", 0);
  }

  [[nodiscard]] std::string name() const override { return "fake card"; }
  [[nodiscard]] int index() const override { return state_.index; }
  Index free_bytes() override { return state_.capacity - state_.used; }
  std::optional<CardRates> measure_rates() override {
    state_.record("measure", 0);
    return has_fault("slow") ? CardRates{1e6, 1e6, 1e6, 1e6} : CardRates();
  }
  [[nodiscard]] bool limits_kernel_time() const override { return has_fault("slow"); }

  // Filled with a pattern that reads as NaN, so that what is never written shows.
  Buffer obtain_memory(Index bytes) override {
    state_.require_health();
    if (state_.used.fetch_add(bytes) + bytes > state_.capacity) {
      state_.used -= bytes;
      return {};
    }
    const std::shared_ptr<std::byte> memory = obtain_host_memory(bytes);
    std::memset(memory.get(), 0xff, static_cast<size_t>(bytes));
    return {memory.get(), [this, memory, bytes](std::byte*) { state_.used -= bytes; }};
  }
  Buffer obtain_pinned(Index bytes, bool /*write_combined*/) override { return obtain_host_memory(bytes); }
  bool reach(int other) override { return other / 2 == state_.index / 2; }
  std::unique_ptr<Stream> open_stream() override { return std::make_unique<FakeStream>(state_); }
  bool poisoned() override { return state_.poisoned; }

  void poison() { state_.poisoned = true; }

 private:
  CardState state_;
};

class FakePlatform final : public Platform {
 public:
  explicit FakePlatform(int devices) : devices_(devices) {}

  int device_count() override {
    if (devices_ == 0) fail(ErrorKind::kNoGpu, "no usable GPU: the rig has none.");
    return devices_;
  }
  int find_device(const std::string& selector) override {
    const Index index = selector.empty() ? 0 : to_index(selector).value_or(-1);
    if (index >= device_count() || index < 0) fail(ErrorKind::kNoGpu, "there is no GPU '{}'.", selector);
    return static_cast<int>(index);
  }
  std::unique_ptr<Device> start_device(int index) override {
    if (has_fault("start") && index == 0) fail(ErrorKind::kNoGpu, "no usable GPU: a fake refusal.");
    return std::make_unique<FakeDevice>(index);
  }
  bool preload(Library /*library*/) override { return !has_fault("libraries"); }
  std::string identity() override { return fmt::format("fake cards{}", has_fault("slow") ? " that are slow" : ""); }

  Facts survey() override {
    return merged({{"built_with_cuda", true}, {"cuda_status", Index{0}}, {"device_count", Index{devices_}}},
                  given("machine"));
  }
  Records find_libraries() override {
    const Fact nvml = find_fact(given("machine"), "nvml_path");
    return {{{{"name", "cuBLAS"}, {"path", "/fake/libcublas.so"}}, {{"name", "NVML"}, {"path", nvml}}}};
  }
  Facts describe(int index) override { return merged(given("card"), {{"index", Index{index}}}); }
  Facts readings(int /*index*/) override { return {}; }
  Facts health(int /*index*/) override { return {{"pcie_replays", has_fault("replays") ? replays_++ : 0}}; }

 private:
  // RIG_FACTS is JSON, with the facts of the machine and those of every card.
  static Facts given(const char* part) {
    const char* const text = std::getenv("RIG_FACTS");
    return text != nullptr ? facts_from(Json::parse(text).value(part, Json::object())) : Facts();
  }

  int devices_;
  std::atomic<Index> replays_ = 0;
};

}  // namespace

std::unique_ptr<Platform> make_fake_platform(int devices) { return std::make_unique<FakePlatform>(devices); }

bool poison_if_fake(Device& device) {
  auto* const fake = dynamic_cast<FakeDevice*>(&device);
  if (fake != nullptr) fake->poison();
  return fake != nullptr;
}

}  // namespace gpukit::rig
