#include "lib/inspect/examination.hpp"

#include <cstring>
#include <random>

#include "kernels/matmul/product.hpp"
#include "lib/core/config.hpp"
#include "lib/core/error.hpp"
#include "lib/system/stopwatch.hpp"

namespace gpukit {
namespace {

using Cell = Exercise::Cell;
constexpr Index kCell = sizeof(Cell);

void trial(const std::string& name, const Tell& tell, const std::function<void()>& work) {
  tell({{"busy_with", name}});
  std::string fault;
  try {
    work();
  } catch (...) {
    fault = current_error().what();
  }
  tell({{name, fault}, {"busy_with", Fact()}});
}

void require_pattern(const Exercise& fill, const Workspace& place) {
  for (Index i = 0; const Cell& found : place.fetch(fill.a, fill.cells)) {
    const Cell expected = fill.pattern(i++);
    if (found.low != expected.low || found.high != expected.high)
      fail(ErrorKind::kAnswer, "the data is wrong near byte {}.", (i - 1) * kCell);
  }
}

void run_kernel(const Workspace& place) {
  const auto cells = place.scratch<Cell>(1 << 18);
  const Exercise fill{Exercise::kFill, 1 << 18, cells.get(), 3};
  place.stream->exercise(fill);
  require_pattern(fill, place);
}

void round_trip(const Workspace& place) {
  std::vector<Cell> sent(1 << 18);
  const auto target = place.scratch<Cell>(std::ssize(sent));
  const Exercise fill{Exercise::kFill, std::ssize(sent), target.get(), 5};
  for (Index i = 0; i < fill.cells; ++i) sent[i] = fill.pattern(i);
  const auto source = place.constants(sent);
  place.stream->copy(target.get(), source.get(), fill.cells * kCell);
  require_pattern(fill, place);
}

// Nine tenths of the free memory, filled in full before any is read back, with a pattern and then with its inverse.
void test_memory(const Workspace& place, double seconds, const Tell& tell) {
  const Stopwatch watch;
  const auto wrong = place.constants(std::vector<Index>{0});
  const Index cells = place.card->device().free_bytes() / 10 * 9 / kCell;
  const Buffer memory = place.card->device().obtain_memory(cells * kCell);
  if (!memory) fail(ErrorKind::kMemory, "its free memory could not be allocated.");
  for (std::uint64_t pass = 0; pass < 2 || watch.seconds() < seconds; ++pass) {
    for (const Exercise::Kind kind : {Exercise::kFill, Exercise::kCheck})
      place.stream->exercise({.kind = kind,
                              .cells = cells,
                              .a = reinterpret_cast<Cell*>(memory.get()),
                              .factor = pass | 1,
                              .flip = 0 - pass % 2,
                              .wrong = wrong.get()});
    if (const Index cell = place.fetch(wrong.get(), 1)[0]; cell > 0)
      fail(ErrorKind::kAnswer, "the memory changed near byte {} of the test.", (cell - 1) * kCell);
    tell({{"memory_tested_bytes", cells * kCell}, {"memory_passes", static_cast<Index>(pass + 1)}});
  }
}

constexpr Index kOrder = 4096;

std::vector<double> times(const std::vector<float>& matrix, const std::vector<double>& vector) {
  std::vector<double> product(kOrder);
  for (Index i = 0; i < kOrder * kOrder; ++i) product[i / kOrder] += matrix[i] * vector[i % kOrder];
  return product;
}

// Small whole numbers make every sum exact. The host checks the first product against a random vector, as Freivalds
// does, and the card compares each further one with the first.
void test_products(const Workspace& place, double seconds, const std::function<void(Index)>& under_load) {
  const Stopwatch watch;
  std::minstd_rand random(std::random_device{}());
  std::vector<float> a(kOrder * kOrder);
  std::vector<double> probe(kOrder);
  for (float& value : a) value = static_cast<float>(random() % 101) - 50;
  for (double& value : probe) value = static_cast<double>(1 + random() % 1000);
  const auto factor = place.constants(a);
  const auto wrong = place.constants(std::vector<Index>{0});
  const auto first = place.scratch<float>(kOrder * kOrder);
  const auto next = place.scratch<float>(kOrder * kOrder);
  const auto square_into = [&](float* result) {
    place.zero(result, kOrder * kOrder * Index{sizeof(float)});
    if constexpr (kWithCuda)
      launch_register_tiled_product(
          {DType::kFloat32, kOrder, kOrder, kOrder, 1, {factor.get()}, {factor.get()}, result}, place.stream->handle());
  };
  square_into(first.get());
  if (times(place.fetch(first.get(), kOrder * kOrder), probe) != times(a, times(a, probe)))
    fail(ErrorKind::kAnswer, "a matrix product is wrong.");
  for (Index done = 1; done == 1 || watch.seconds() < seconds;) {
    for (int i = 0; i < 16; ++i, ++done) {
      square_into(next.get());
      place.stream->exercise({.kind = Exercise::kCompare,
                              .cells = kOrder * kOrder / 4,
                              .a = reinterpret_cast<Cell*>(next.get()),
                              .b = reinterpret_cast<Cell*>(first.get()),
                              .wrong = wrong.get()});
    }
    under_load(done);
    if (place.fetch(wrong.get(), 1)[0] > 0) fail(ErrorKind::kAnswer, "one of {} matrix products is wrong.", done);
  }
}

}  // namespace

void try_card(Platform& platform, const Subject& card, const Tell& tell) {
  const int index = card.workspace.card->device().index();
  const double replays = number_in(platform.health(index), "pcie_replays");
  trial("kernel", tell, [&] { run_kernel(card.workspace); });
  trial("round_trip", tell, [&] { round_trip(card.workspace); });
  trial("copies", tell, [&] {
    Transfer transfer{.direction = Direction::kToDevice, .bytes = 32 << 20, .batches = 3, .under_load = [&] {
                        tell(platform.readings(index));
                      }};
    tell({{"h2d_gb_per_s", measure_rate(transfer, {&card}).median}});
    transfer.direction = Direction::kToHost;
    transfer.under_load = nullptr;
    tell({{"d2h_gb_per_s", measure_rate(transfer, {&card}).median}});
  });
  const Facts health = platform.health(index);
  const double new_replays = number_in(health, "pcie_replays") - replays;
  tell(
      merged(health, {{"new_pcie_replays", std::isnan(new_replays) ? Fact() : Fact(static_cast<Index>(new_replays))}}));
}

void stress_card(Platform& platform, const Subject& card, double seconds, const Tell& tell) {
  const auto look = [&] {
    Facts health = platform.health(card.workspace.card->device().index());
    // A slowdown that was seen once stays on record.
    std::erase_if(health, [](const auto& fact) { return fact.second == Fact(false); });
    tell(health);
  };
  trial("memory_test", tell, [&] { test_memory(card.workspace, seconds / 2, tell); });
  trial("products", tell, [&] {
    test_products(card.workspace, seconds / 2, [&](Index done) {
      tell({{"products_checked", done}});
      look();
    });
  });
  look();
}

}  // namespace gpukit
