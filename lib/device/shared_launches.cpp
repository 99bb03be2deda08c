#include "lib/device/shared_launches.hpp"

#include "lib/core/error.hpp"
#include "lib/device/launch_queue.hpp"
#include "lib/system/stopwatch.hpp"

namespace gpukit {

SharedLaunches::SharedLaunches(const Workspace& place, bool wanted) : own_(place.stream), workspace_(place) {
  if (!wanted || place.card == nullptr) return;
  place.wait();  // another job's stream would not wait for what is on this one
  workspace_.stream = this;
  enqueuing_.emplace(workspace_);
}

// Uploads may be left, on which a step that stays prepared relies. That happens only while an error unwinds.
SharedLaunches::~SharedLaunches() {
  try {
    downloads_.clear();
    SharedLaunches::synchronize();
  } catch (const Error&) {
    return;
  }
}

bool SharedLaunches::hold_back(const HeldPass& pass) {
  if (!alone_) passes_.push_back(pass);
  return !alone_;
}

bool SharedLaunches::hold_back_copy(void* to, const void* from, Index bytes) {
  const CopyBytes copy{static_cast<std::uint8_t*>(to), static_cast<const std::uint8_t*>(from), bytes};
  return hold_back(make_pass(copy.pieces(), copy));
}

// Null if the copy is better left to the card's copy engine.
std::byte* SharedLaunches::pinned_room(Index bytes) {
  if (alone_ || slot_used_ + bytes > Slot::kBytes / 2) return nullptr;
  if (!slot_) slot_ = workspace_.card->lease_slot();
  std::byte* const room = slot_->pinned.get() + slot_used_;
  slot_used_ += divide_up(bytes, sizeof(CopyBytes::Piece)) * Index{sizeof(CopyBytes::Piece)};
  return room;
}

bool SharedLaunches::hold_back_upload(void* device, const void* host, Index bytes) {
  std::byte* const room = pinned_room(bytes);
  if (room == nullptr) return false;
  std::memcpy(room, host, static_cast<size_t>(bytes));
  return hold_back_copy(device, room, bytes);
}

void SharedLaunches::upload(void* device, const void* host, Index bytes) {
  if (!hold_back_upload(device, host, bytes)) alone().upload(device, host, bytes);
}

void SharedLaunches::download(void* host, const void* device, Index bytes) {
  std::byte* const room = pinned_room(bytes);
  if (room == nullptr) return alone().download(host, device, bytes);
  hold_back_copy(room, device, bytes);
  downloads_.push_back({host, room, bytes});
}

void SharedLaunches::copy(void* to, const void* from, Index bytes) {
  if (!hold_back_copy(to, from, bytes)) alone().copy(to, from, bytes);
}

void SharedLaunches::zero(void* device, Index bytes) {
  if (!hold_back_copy(device, nullptr, bytes)) alone().zero(device, bytes);
}

Stream& SharedLaunches::alone() {
  alone_ = true;
  for (const HeldPass& pass : std::exchange(passes_, {})) {
    const HeldPass* const only = &pass;
    pass.launch(&only, 1, own_->handle());
  }
  return *own_;
}

void SharedLaunches::synchronize() {
  const std::vector<Download> downloads = std::exchange(downloads_, {});
  slot_used_ = 0;
  try {
    if (std::exchange(alone_, false)) own_->synchronize();
    if (!passes_.empty()) workspace_.card->launch_queue().run(std::exchange(passes_, {}), *own_);
  } catch (const Error&) {
    failure_ = std::current_exception();
  }
  if (failure_) std::rethrow_exception(failure_);
  for (const auto& [host, pinned, bytes] : downloads) std::copy_n(pinned, bytes, static_cast<std::byte*>(host));
}

double SharedLaunches::time(const std::function<void()>& enqueue) {
  const Stopwatch watch;
  enqueue();
  synchronize();
  return watch.seconds();
}

}  // namespace gpukit
