#include "lib/device/device.hpp"

#include "lib/core/error.hpp"
#include "lib/device/launch_queue.hpp"

namespace gpukit {

Card::Card(std::unique_ptr<Device> device)
    : device_(std::move(device)),
      memory_([this](Index bytes) { return device_->obtain_memory(bytes); }),
      streams_([this] { return device_->open_stream(); }),
      slots_([this] {
        auto slot = std::make_unique<Slot>(Slot{device_->obtain_pinned(Slot::kBytes, false), device_->open_stream()});
        if (!slot->pinned) fail(ErrorKind::kMemory, "no host memory could be pinned for copies to the GPU.");
        return slot;
      }),
      launch_queue_(std::make_shared<LaunchQueue>()) {}

void Card::trim() {
  streams_.clear();
  slots_.clear();
  memory_.trim(0);
}

}  // namespace gpukit
