// The queue, with a pass that counts on the host in place of a kernel.
#include "lib/device/launch_queue.hpp"

#include <gtest/gtest.h>

#include <cstring>
#include <thread>

#include "lib/core/error.hpp"
#include "lib/device/device.hpp"

namespace gpukit {
namespace {

class SlowStream final : public Stream {
 public:
  void upload(void* /*device*/, const void* /*host*/, Index /*bytes*/) override {}
  void download(void* /*host*/, const void* /*device*/, Index /*bytes*/) override {}
  void copy(void* /*to*/, const void* /*from*/, Index /*bytes*/) override {}
  void zero(void* /*device*/, Index /*bytes*/) override {}
  void cast(const Cast& /*cast*/, unsigned long long* /*clipped*/) override {}
  void exercise(const Exercise& /*exercise*/) override {}
  double time(const std::function<void()>& /*enqueue*/) override { return 0; }
  StreamHandle handle() override { return nullptr; }

  void synchronize() override {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    if (broken) fail(ErrorKind::kDevice, "it is broken.");
  }

  bool broken = false;
};

std::atomic<int> launches = 0;

// Appends a digit to each job's number.
template <int kDigit>
void append(const HeldPass* const* passes, int count, StreamHandle /*stream*/) {
  ++launches;
  for (const HeldPass* const pass : std::span(passes, count)) {
    int* number = nullptr;
    std::memcpy(static_cast<void*>(&number), pass->function, sizeof number);
    *number = *number * 10 + kDigit;
  }
}

int run(LaunchQueue& queue, Stream& stream, bool backwards) {
  int number = 0;
  const int* const address = &number;
  std::array passes{HeldPass{append<1>}, HeldPass{append<2>}};
  for (HeldPass& pass : passes) std::memcpy(pass.function, static_cast<const void*>(&address), sizeof address);
  if (backwards) std::swap(passes[0], passes[1]);
  queue.run(passes, stream);
  return number;
}

void on_many_threads(const std::function<void(int)>& work) {
  std::vector<std::jthread> threads(16);
  for (size_t i = 0; i < threads.size(); ++i) threads[i] = std::jthread(work, static_cast<int>(i));
}

TEST(LaunchQueue, JobsShareLaunchesAndKeepTheirOrder) {
  LaunchQueue queue;
  launches = 0;
  on_many_threads([&](int thread) {
    SlowStream stream;
    for (int i = 0; i < 20; ++i) EXPECT_EQ(run(queue, stream, thread % 2 == 1), thread % 2 == 1 ? 21 : 12);
  });
  EXPECT_LT(launches, 16 * 20 * 2);
}

TEST(LaunchQueue, AFailureReachesEveryJobAndNoLaterOne) {
  LaunchQueue queue;
  on_many_threads([&](int /*thread*/) {
    SlowStream stream;
    stream.broken = true;
    EXPECT_THROW(run(queue, stream, false), Error);
  });
  SlowStream stream;
  EXPECT_EQ(run(queue, stream, false), 12);
}

}  // namespace
}  // namespace gpukit
