// When each thread did what: for --trace, and as NVTX ranges for Nsight.
#pragma once

#include <mutex>
#include <string>
#include <vector>

#include "lib/system/stopwatch.hpp"

namespace gpukit {

// Safe for any number of threads.
class Timeline {
 public:
  static constexpr size_t kMostEvents = 1000000;  // later ones are dropped

  struct Event {
    std::string name;
    int thread;
    double begin;  // seconds
    double end;
  };

  [[nodiscard]] double now() const { return watch_.seconds(); }
  void add(std::string name, double begin);

  // Call only after all threads have stopped adding events.
  [[nodiscard]] const std::vector<Event>& events() const { return events_; }

 private:
  Stopwatch watch_;
  std::mutex mutex_;
  std::vector<Event> events_;
};

// An NVTX range from its construction to its destruction, and an event on the timeline if there is one.
class Span {
 public:
  Span(Timeline* timeline, std::string_view name);
  Span(const Span&) = delete;
  Span& operator=(const Span&) = delete;
  ~Span();

 private:
  Timeline* timeline_;
  std::string name_;
  double begin_;
};

}  // namespace gpukit
