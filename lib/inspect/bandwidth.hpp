// Speeds of copies, by nvbandwidth's method: warm, queued in batches, timed by events, and checked afterwards.
#pragma once

#include "lib/core/facts.hpp"
#include "lib/device/workspace.hpp"

namespace gpukit {

enum class Direction : std::uint8_t { kToDevice, kToHost, kBothWays, kWithinDevice, kTriad, kToPeer };
enum class HostMemory : std::uint8_t { kPinned, kPageable, kWriteCombined };

// A started card with a stream of its own, and what is known of it.
struct Subject {
  Subject(Card& card, Facts known, const Workspace& host);

  Facts facts;
  ObjectPool<Stream>::Lease stream;
  std::unique_ptr<Budget> budget = std::make_unique<Budget>();
  Workspace workspace;
};

struct Transfer {
  Direction direction;
  HostMemory memory = HostMemory::kPinned;
  Index bytes = Index{256} << 20;  // several times any card's cache
  const Subject* peer = nullptr;
  Index copies = 0;  // in a batch; 0 for as many as take 10 ms
  int batches = 7;
  bool host_clock = false;
  bool one_by_one = false;           // each copy is waited for
  std::function<void()> under_load;  // called once, while copies run

  [[nodiscard]] bool crosses_link() const { return direction <= Direction::kBothWays; }

  // The bytes that count for one copy: read and written within a card, and both ways across a link.
  [[nodiscard]] double traffic() const {
    return static_cast<double>(bytes) * (direction == Direction::kTriad ? 3
                                         : direction == Direction::kBothWays || direction == Direction::kWithinDevice
                                             ? 2
                                             : 1);
  }
};

struct Spread {
  double median;
  double lowest;
  double highest;
};

// Seconds for one copy, on all the cards at once. Damaged data is an error of kind kAnswer.
Spread time_transfer(const Transfer& transfer, const std::vector<const Subject*>& cards);

// The same in GB/s, summed over the cards.
Spread measure_rate(const Transfer& transfer, const std::vector<const Subject*>& cards);

}  // namespace gpukit
