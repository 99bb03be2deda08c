// Small jobs that run side by side, as the pictures of a batch do, can share their launches.
#pragma once

#include <cstring>

#include "kernels/common/together.hpp"
#include "lib/device/for_each.hpp"

namespace gpukit {

// A stream that holds its passes and small copies back until they are waited for, and then takes them to the card's
// LaunchQueue. Work of any other kind sends them to the job's own stream first, so the order always holds. NVIDIA's
// libraries keep a stream of their own, and must not be used beneath it.
class SharedLaunches final : public Stream {
 public:
  static constexpr Index kMostPixels = Index{2} << 20;  // a larger picture keeps a card busy alone

  // Unless it is `wanted`, and `place` is on a card, workspace() is only a copy of `place`.
  SharedLaunches(const Workspace& place, bool wanted);
  SharedLaunches(const SharedLaunches&) = delete;
  SharedLaunches& operator=(const SharedLaunches&) = delete;
  ~SharedLaunches() override;

  [[nodiscard]] const Workspace& workspace() const { return workspace_; }

  bool hold_back(const HeldPass& pass) override;
  bool hold_back_upload(void* device, const void* host, Index bytes) override;

  void upload(void* device, const void* host, Index bytes) override;
  void download(void* host, const void* device, Index bytes) override;
  void copy(void* to, const void* from, Index bytes) override;
  void zero(void* device, Index bytes) override;
  void cast(const Cast& cast, unsigned long long* clipped) override { alone().cast(cast, clipped); }
  void exercise(const Exercise& exercise) override { alone().exercise(exercise); }
  void synchronize() override;
  double time(const std::function<void()>& enqueue) override;  // by the host's clock, with the wait in the queue
  StreamHandle handle() override { return alone().handle(); }

 private:
  struct Download {
    void* host;
    const std::byte* pinned;
    Index bytes;
  };

  Stream& alone();
  std::byte* pinned_room(Index bytes);
  bool hold_back_copy(void* to, const void* from, Index bytes);

  Stream* own_;
  Workspace workspace_;
  std::optional<EnqueuingScope> enqueuing_;  // no memory is given up while a pass on it is held back
  bool alone_ = false;                       // the job's own stream has work in flight
  std::exception_ptr failure_;               // passes were lost, so every later wait fails too
  std::vector<HeldPass> passes_;
  std::vector<Download> downloads_;
  ObjectPool<Slot>::Lease slot_;
  Index slot_used_ = 0;
};

template <class Function>
HeldPass make_pass(Index count, const Function& function) {
  static_assert(std::is_trivially_copyable_v<Function> && sizeof function <= sizeof HeldPass::function);
  HeldPass pass{nullptr, count};
  if constexpr (kWithCuda) pass.launch = launch_together<Function>;
  std::memcpy(pass.function, &function, sizeof function);
  return pass;
}

// for_each, for a function that a .cu file has instantiated by GPUKIT_SHARED_PASS.
template <class Function>
void for_each_shared(const Workspace& workspace, Index count, const Function& function, Index grain = kGrain) {
  if (workspace.card == nullptr || !workspace.stream->hold_back(make_pass(count, function)))
    for_each(workspace, count, function, grain);
}

}  // namespace gpukit
