#include "lib/engine/timeline.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include "lib/core/config.hpp"

#if WITH_CUDA
#include <nvtx3/nvToolsExt.h>
#endif

namespace gpukit {

void Timeline::add(std::string name, double begin) {
  const double end = now();
  const std::scoped_lock lock(mutex_);
  if (events_.size() >= kMostEvents) return;
  const auto thread = static_cast<pid_t>(syscall(SYS_gettid));  // gettid() needs glibc 2.30
  events_.push_back({std::move(name), thread, begin, end});
}

Span::Span(Timeline* timeline, std::string_view name)
    : timeline_(timeline), name_(name), begin_(timeline != nullptr ? timeline->now() : 0) {
#if WITH_CUDA
  nvtxRangePushA(name_.c_str());
#endif
}

Span::~Span() {
#if WITH_CUDA
  nvtxRangePop();
#endif
  if (timeline_ != nullptr) timeline_->add(std::move(name_), begin_);
}

}  // namespace gpukit
