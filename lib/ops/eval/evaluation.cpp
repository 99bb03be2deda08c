#include "lib/ops/eval/evaluation.hpp"

#include "kernels/expr/functions.hpp"
#include "kernels/sort/keys.hpp"
#include "lib/device/for_each.hpp"
#include "lib/expr/emit.hpp"
#include "lib/primitives/sorting/sorting.hpp"

namespace gpukit {
namespace {

using expr::Pass;

Sorting sorting_of(const Pass& pass) { return {pass.elements().dtype, pass.fold->outputs, pass.fold->length}; }

// What a pass needs beside its kernel.
struct Room {
  std::shared_ptr<std::byte> result;  // none for the last
  std::shared_ptr<std::byte> elements;
  std::shared_ptr<std::byte> sorted;
  Sorter sort;
};

void report(unsigned faults, Log& log) {
  if ((faults & fused::kBadIndex) != 0) {
    fail(ErrorKind::kAnswer,
         "an index is out of range: for n rows, it must be from -n to n - 1. Limit it with clip(), even inside "
         "where(), which computes both of its sides.");
  }
  if ((faults & fused::kNegativePower) != 0)
    fail(ErrorKind::kAnswer, "an integer has a negative power or shift. For a fraction, write float64(x) ** y.");
  if ((faults & fused::kOverflow) != 0) {
    fail(ErrorKind::kAnswer,
         "a value overflows int64, or is NaN or too large for the integer type that it is converted to. Compute with "
         "float64(x), and use nan_to_num() and clip() before converting. That holds inside where() too, which computes "
         "both of its sides.");
  }
  if ((faults & fused::kZeroDivisor) != 0) log.note("an integer was divided by zero, which gives 0.");
}

}  // namespace

Evaluation prepare_evaluation(const expr::Program& program, KernelStore& store, const Workspace& workspace) {
  std::vector<Launch> launches;
  if constexpr (kWithCuda) {
    if (workspace.card != nullptr) launches = prepare_launches(program, store, workspace);
  }
  std::vector<Room> rooms;
  for (const Pass& pass : program.passes) {
    Room& room = rooms.emplace_back();
    if (&pass != &program.passes.back()) room.result = workspace.scratch<std::byte>(pass.result().bytes());
    if (!pass.sorts()) continue;
    room.elements = workspace.scratch<std::byte>(pass.elements().bytes());
    room.sorted = workspace.scratch<std::byte>(pass.elements().bytes());
    room.sort = make_sorter(sorting_of(pass), workspace);
  }
  const bool asks_card = !launches.empty() && std::ranges::any_of(program.passes, &Pass::can_fail);
  return
      [&program, launches, rooms, asks_card, on_card = workspace.scratch<unsigned>(1)](const Run& run, std::byte* out) {
        const Workspace& place = run.workspace;
        expr::Buffers buffers;
        for (const Array* const input : run.inputs) buffers.push_back(input->data());
        for (const Room& room : rooms) buffers.push_back(room.result.get());
        unsigned faults = 0;
        if (asks_card) place.zero(on_card.get(), sizeof faults);
        for (size_t i = 0; i < rooms.size(); ++i) {
          const Pass& pass = program.passes[i];
          const Room& room = rooms[i];
          if (pass.result().stored() == 0) continue;
          std::byte* const target = pass.sorts() ? room.elements.get() : room.result ? room.result.get() : out;
          if (launches.empty()) {
            faults |= expr::evaluate(pass, buffers, target, place.workers);
          } else {
            launches[i](buffers, target, on_card.get(), *place.stream);
          }
          if (!pass.sorts()) continue;
          room.sort(target, room.sorted.get(), place);
          for_each(place, pass.fold->outputs,
                   PickQuantile{{room.sorted.get(), pass.elements().dtype},
                                pass.fold->length,
                                pass.fold->share,
                                pass.fold->skips_nan,
                                reinterpret_cast<double*>(room.result.get())});
        }
        report(asks_card ? place.fetch(on_card.get(), 1)[0] : faults, *place.log);
      };
}

// On the CPU each node is also a trip through the cache.
Cost cost_of(const expr::Program& program, const Variant& variant) {
  Cost cost{.launches = 0};
  for (const Pass& pass : program.passes) {
    const auto count = static_cast<double>(element_count(pass.shape));
    for (const expr::Node& node : pass.nodes) {
      if (node.reads() && (node.strides.empty() || node.strides.back() != 0))
        cost.bytes += count * static_cast<double>(size_of(node.type));
      if (node.kind == expr::Node::Kind::kCall)
        cost.flops += count * (variant.on_gpu() ? 2 * node.primitive->flops : 6 + 3 * node.primitive->flops);
    }
    if (pass.fold && !variant.on_gpu()) cost.flops += count * (pass.sorts() ? 1200 : 30);
    cost.bytes += static_cast<double>(pass.result().bytes()) + (pass.sorts() ? sorting_of(pass).bytes_moved() : 0);
    cost.launches += pass.fold ? 2 : 1;
    if (&pass != &program.passes.back()) cost.scratch += pass.result().bytes();
    if (pass.sorts()) cost.scratch += 2 * pass.elements().bytes() + sorting_of(pass).scratch_bytes();
  }
  return cost;
}

std::string refusal_of(const expr::Program& program, const Variant& variant) {
  constexpr size_t kMostWords = 500;  // CUDA 12.0 allows a kernel 4,096 bytes of arguments
  const auto fits = [](const Pass& pass) { return expr::pass_argument(pass, {}).size() <= kMostWords; };
  return !variant.on_gpu() || std::ranges::all_of(program.passes, fits) ? ""
                                                                        : "it reads too many arrays for one kernel";
}

}  // namespace gpukit
