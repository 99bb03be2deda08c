#include "lib/inspect/bandwidth.hpp"

#include <linux/mempolicy.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstring>
#include <deque>
#include <future>

#include "lib/core/error.hpp"
#include "lib/core/text.hpp"
#include "lib/system/stopwatch.hpp"

namespace gpukit {
namespace {

// Its period is prime, so a copy that lands at a wrong power-of-two offset shows.
std::byte pattern_at(Index i) { return static_cast<std::byte>(i % 251 + 1); }

[[noreturn]] void fail_damaged(Index byte) {
  fail(ErrorKind::kAnswer, "data arrived damaged, at byte {}. Do not trust this GPU or its link.", byte);
}

// On the card's NUMA node, unless the user has set a policy.
Buffer host_buffer(const Subject& card, HostMemory memory, Index bytes) {
  const double node = number_in(card.facts, "numa_node");
  const std::uint64_t mask = node < 63 ? std::uint64_t{1} << static_cast<int>(node) : 0;
  int policy = -1;
  const bool placed = mask != 0 && syscall(SYS_get_mempolicy, &policy, nullptr, 0, nullptr, 0) == 0 &&
                      policy == MPOL_DEFAULT && syscall(SYS_set_mempolicy, MPOL_PREFERRED, &mask, 64) == 0;
  Buffer buffer = memory == HostMemory::kPageable
                      ? obtain_host_memory(bytes)
                      : card.workspace.card->device().obtain_pinned(bytes, memory == HostMemory::kWriteCombined);
  if (buffer && placed) std::memset(buffer.get(), 0, static_cast<size_t>(bytes));
  if (placed) syscall(SYS_set_mempolicy, MPOL_DEFAULT, nullptr, 0);
  if (!buffer)
    fail(ErrorKind::kMemory, "{} of host memory could not be had. Use a smaller size.",
         describe_bytes(static_cast<double>(bytes)));
  return buffer;
}

// Work in one direction, on a stream of its own. The pattern starts at the source only.
class Path {
 public:
  Path(const Transfer& transfer, Direction direction, const Subject& card)
      : direction_(direction),
        bytes_(transfer.bytes),
        unreadable_(transfer.memory == HostMemory::kWriteCombined),
        here_(card.workspace),
        there_(direction == Direction::kToPeer ? transfer.peer->workspace : here_),
        stream_(here_.card->lease_stream()) {
    if (direction == Direction::kTriad) {
      prepare_triad();
      return;
    }
    from_ =
        direction == Direction::kToDevice ? host_buffer(card, transfer.memory, bytes_) : here_.allocate_bytes(bytes_);
    to_ = direction == Direction::kToHost ? host_buffer(card, transfer.memory, bytes_) : there_.allocate_bytes(bytes_);
    const Buffer staged = direction == Direction::kToDevice ? Buffer() : here_.on_host().allocate_bytes(bytes_);
    for_each_byte((staged ? staged : from_).get(), [](std::byte& value, Index i) { value = pattern_at(i); });
    if (staged) here_.put(from_.get(), staged.get(), bytes_);
    (direction == Direction::kToHost ? here_.on_host() : there_).zero(to_.get(), bytes_);
    there_.wait();
  }

  Stream& stream() { return *stream_; }

  void enqueue(Index copies, bool one_by_one) {
    for (Index i = 0; i < copies; ++i) {
      switch (direction_) {
        case Direction::kToDevice: stream_->upload(to_.get(), from_.get(), bytes_); break;
        case Direction::kToHost: stream_->download(to_.get(), from_.get(), bytes_); break;
        case Direction::kTriad: stream_->exercise(triad_); break;
        default: stream_->copy(to_.get(), from_.get(), bytes_);
      }
      if (one_by_one) stream_->synchronize();
    }
  }

  void verify() {
    if (direction_ == Direction::kTriad) return verify_triad();
    // The CPU reads write-combined memory hundreds of times more slowly than the card does.
    if (direction_ == Direction::kToHost && unreadable_) here_.put(from_.get(), to_.get(), bytes_);
    const Buffer fetched =
        direction_ == Direction::kToHost && !unreadable_ ? Buffer() : here_.on_host().allocate_bytes(bytes_);
    if (fetched) there_.get(fetched.get(), (direction_ == Direction::kToHost ? from_ : to_).get(), bytes_);
    for_each_byte((fetched ? fetched : to_).get(), [](const std::byte& value, Index i) {
      if (value != pattern_at(i)) fail_damaged(i);
    });
  }

 private:
  using Cell = Exercise::Cell;

  void prepare_triad() {
    const Index cells = divide_up(bytes_, sizeof(Cell));
    to_ = here_.allocate_bytes(3 * cells * Index{sizeof(Cell)});
    Cell* const a = reinterpret_cast<Cell*>(to_.get());
    for (const int i : {0, 1, 2})
      stream_->exercise({Exercise::kFill, cells, a + i * cells, static_cast<std::uint64_t>(i)});
    triad_ = {.kind = Exercise::kTriad, .cells = cells, .a = a, .b = a + cells, .c = a + 2 * cells};
  }

  void verify_triad() const {
    const auto wrong = here_.constants(std::vector<Index>{0});
    here_.stream->exercise(
        {.kind = Exercise::kCheck, .cells = triad_.cells, .a = triad_.a, .factor = 1 + 3 * 2, .wrong = wrong.get()});
    if (const Index cell = here_.fetch(wrong.get(), 1)[0]; cell > 0) fail_damaged((cell - 1) * Index{sizeof(Cell)});
  }

  template <class Function>
  void for_each_byte(std::byte* data, const Function& function) const {
    here_.workers.for_ranges(bytes_, Slot::kBytes, [&](Index begin, Index end) {
      for (Index i = begin; i < end; ++i) function(data[i], i);
    });
  }

  Direction direction_;
  Index bytes_;
  bool unreadable_;
  Workspace here_;
  Workspace there_;
  ObjectPool<Stream>::Lease stream_;
  Buffer from_;
  Buffer to_;
  Exercise triad_{};
};

// Each further path has a thread, since a pageable copy holds its caller up. The clock stops when all have finished.
double time_batch(std::deque<Path>& paths, const Transfer& transfer, Index copies,
                  const std::function<void()>& meanwhile = {}) {
  const Stopwatch watch;
  const double on_card = paths[0].stream().time([&] {
    std::vector<std::future<void>> others;
    for (size_t i = 1; i < paths.size(); ++i) {
      others.push_back(std::async(std::launch::async, [&, i] {
        paths[i].enqueue(copies, transfer.one_by_one);
        paths[i].stream().synchronize();
      }));
    }
    paths[0].enqueue(copies, transfer.one_by_one);
    if (meanwhile) meanwhile();
    for (auto& other : others) other.get();
  });
  return (transfer.host_clock ? watch.seconds() : on_card) / static_cast<double>(copies);
}

}  // namespace

Subject::Subject(Card& card, Facts known, const Workspace& host)
    : facts(std::move(known)),
      stream(card.lease_stream()),
      workspace{host.workers, host.log, host.host_memory, &card, stream.get(), budget.get()} {}

Spread time_transfer(const Transfer& transfer, const std::vector<const Subject*>& cards) {
  const bool both = transfer.direction == Direction::kBothWays;
  std::deque<Path> paths;
  for (const Subject* const card : cards) {
    paths.emplace_back(transfer, both ? Direction::kToDevice : transfer.direction, *card);
    if (both) paths.emplace_back(transfer, Direction::kToHost, *card);
  }
  time_batch(paths, transfer, 1);
  const double one = time_batch(paths, transfer, 1);
  const auto lasting = [one](double seconds) {
    return static_cast<Index>(std::clamp(std::ceil(seconds / one), 1.0, 500.0));
  };
  const Index copies = transfer.copies > 0 ? transfer.copies : lasting(0.01);
  if (transfer.under_load) time_batch(paths, transfer, lasting(0.04), transfer.under_load);
  std::vector<double> times(transfer.batches);
  for (double& time : times) {
    cards[0]->workspace.workers.check_cancelled();
    time = time_batch(paths, transfer, copies);
  }
  for (Path& path : paths) path.verify();
  return {median(times), std::ranges::min(times), std::ranges::max(times)};
}

Spread measure_rate(const Transfer& transfer, const std::vector<const Subject*>& cards) {
  const Spread time = time_transfer(transfer, cards);
  const double gigabytes = transfer.traffic() * static_cast<double>(cards.size()) / 1e9;
  return {gigabytes / time.median, gigabytes / time.highest, gigabytes / time.lowest};
}

}  // namespace gpukit
