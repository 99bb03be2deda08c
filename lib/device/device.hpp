// A GPU as the engine sees it. lib/cuda implements these interfaces, and so does the tests' fake.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "kernels/cast/convert.hpp"
#include "kernels/common/exercise.hpp"
#include "lib/core/facts.hpp"
#include "lib/core/memory.hpp"

namespace gpukit {

// Libraries that are opened on first use, which takes long enough to affect the choice of variant.
enum class Library : std::uint8_t {
  kNone,
  kOpenBlas,
  kCublas,
  kCublasLt,
  kCufft,
  kCusparse,
  kCusolver,
  kNvrtc,
  kNvml,
  kCudss
};

// What a card does in a second. The defaults are an H100's, so that a card that is not known yet gets its chance.
struct CardRates {
  static constexpr Index kBytesToMeasure = Index{256} << 20;  // of its memory, for a moment

  double memory_bytes = 3e12;  // read and written
  double single_flops = 6e13;
  double double_flops = 3e13;
  double link_bytes = 5e10;
};

class Codec;
class LaunchQueue;
struct HeldPass;

// A queue of work on one device, for one thread at a time. Calls only enqueue, unless they say otherwise.
class Stream {
 public:
  virtual ~Stream() = default;

  virtual void upload(void* device, const void* host, Index bytes) = 0;
  virtual void download(void* host, const void* device, Index bytes) = 0;
  virtual void copy(void* to, const void* from, Index bytes) = 0;
  virtual void zero(void* device, Index bytes) = 0;

  // Adds the number of clipped values to a counter in device memory.
  virtual void cast(const Cast& cast, unsigned long long* clipped) = 0;

  virtual void exercise(const Exercise& exercise) = 0;

  // Waits for all work so far, and throws if any of it failed to launch or to run.
  virtual void synchronize() = 0;

  // Seconds on the device's clock for the work that `enqueue` adds. Waits for it.
  virtual double time(const std::function<void()>& enqueue) = 0;

  // For launching kernels. Makes the device current on the calling thread.
  virtual StreamHandle handle() = 0;

  // True if it has taken the work, to do it by the next wait. The host's bytes are then copied. See SharedLaunches.
  virtual bool hold_back(const HeldPass& /*pass*/) { return false; }
  virtual bool hold_back_upload(void* /*device*/, const void* /*host*/, Index /*bytes*/) { return false; }
};

// One slot of the ring through which every transfer passes: a pinned buffer and the stream that copies it.
struct Slot {
  static constexpr Index kBytes = Index{2} << 20;
  Buffer pinned;
  std::unique_ptr<Stream> stream;
};

// Lends objects that are slow to make, and makes another when all are in use.
template <class T>
class ObjectPool {
 public:
  using Lease = std::unique_ptr<T, std::function<void(T*)>>;

  explicit ObjectPool(std::function<std::unique_ptr<T>()> make) : make_(std::move(make)) {}

  Lease lease() {
    std::unique_ptr<T> item;
    {
      const std::scoped_lock lock(mutex_);
      if (!idle_.empty()) {
        item = std::move(idle_.back());
        idle_.pop_back();
      }
    }
    return {(item ? std::move(item) : make_()).release(), [this](T* returned) {
              const std::scoped_lock lock(mutex_);
              idle_.emplace_back(returned);
            }};
  }

  // Destroys the objects that are not in use.
  void clear() {
    const std::scoped_lock lock(mutex_);
    idle_.clear();
  }

 private:
  std::function<std::unique_ptr<T>()> make_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<T>> idle_;
};

// Safe for any number of threads.
class Device {
 public:
  virtual ~Device() = default;

  [[nodiscard]] virtual std::string name() const = 0;
  [[nodiscard]] virtual int index() const = 0;
  virtual Index free_bytes() = 0;

  // Empty if the card lacks the memory for that now.
  virtual std::optional<CardRates> measure_rates() = 0;

  // Whether a display's watchdog ends kernels that take seconds.
  [[nodiscard]] virtual bool limits_kernel_time() const = 0;

  // Both return an empty buffer when the memory is exhausted.
  virtual Buffer obtain_memory(Index bytes) = 0;
  virtual Buffer obtain_pinned(Index bytes, bool write_combined) = 0;

  // Lets it copy straight to another device. False if such copies must pass through the host.
  virtual bool reach(int other) = 0;

  virtual std::unique_ptr<Stream> open_stream() = 0;

  // For all that another library has enqueued on a stream of its own.
  virtual void wait_for(StreamHandle /*foreign*/) {}

  // Null if it has none.
  virtual Codec* codec() { return nullptr; }

  // After a fault such as a bad address, nothing works on this device until the process ends.
  virtual bool poisoned() = 0;
};

// Finds and starts devices. Safe for any number of threads.
class Platform {
 public:
  virtual ~Platform() = default;

  // These throw an error of kind kNoGpu that names the cause.
  virtual int device_count() = 0;
  virtual int find_device(const std::string& selector) = 0;  // an index, UUID or bus id; empty for the first
  virtual std::unique_ptr<Device> start_device(int index) = 0;

  // Opens a library ahead of its first use. False if it is missing; that use then says why.
  virtual bool preload(Library library) = 0;

  // Text that stays the same for as long as a selector means the same card. It needs no call to CUDA.
  virtual std::string identity() = 0;

  // None of these starts a device, and each leaves empty what it cannot tell.
  virtual Facts survey() = 0;  // the driver and its surroundings, even if CUDA is broken
  virtual Records find_libraries() = 0;
  virtual Facts describe(int index) = 0;  // what CUDA says
  virtual Facts readings(int index) = 0;  // what NVML and the system add, such as clocks and heat
  virtual Facts health(int index) = 0;
};

// A started device, with the memory, streams and slots that jobs borrow.
class Card {
 public:
  explicit Card(std::unique_ptr<Device> device);

  Device& device() { return *device_; }
  Pool& memory() { return memory_; }
  ObjectPool<Stream>::Lease lease_stream() { return streams_.lease(); }
  ObjectPool<Slot>::Lease lease_slot() { return slots_.lease(); }
  LaunchQueue& launch_queue() { return *launch_queue_; }

  // Gives back all that no job is using. A stream that has served cuBLAS or cuSOLVER holds tens of megabytes.
  void trim();

 private:
  std::unique_ptr<Device> device_;
  Pool memory_;
  ObjectPool<Stream> streams_;
  ObjectPool<Slot> slots_;
  std::shared_ptr<LaunchQueue> launch_queue_;
};

}  // namespace gpukit
