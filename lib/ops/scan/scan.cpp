#include "lib/ops/scan/scan.hpp"

#include "kernels/scan/scan.hpp"
#include "lib/core/config.hpp"
#include "lib/model/operation.hpp"

namespace gpukit {
namespace {

class Scan final : public Operation {
 public:
  [[nodiscard]] std::unique_ptr<Problem> infer(const Request& request) const override {
    const Spec input = rows_of(request);
    const bool floating = is_floating(input.dtype);
    const DType dtype = floating_type(is_complex(input.dtype), is_double(input.dtype) || request.wants_double());
    auto problem =
        std::make_unique<ScanProblem>(input.with(floating || request.wants_double() ? dtype : DType::kInt64));
    if (input.dtype == DType::kFloat16) problem->output->metadata.rounds_to = input.dtype;
    problem->output->metadata.columns = names_along_rows(request);
    problem->output->metadata.take_rows(request.inputs[0].metadata);
    problem->note = note_on_rows(request);
    keep_letters(request, *problem->output);
    return problem;
  }
};

template <class T>
void run_tiles(Index rows, const ScanTiles<T>& scan, const Workspace& workspace) {
  if constexpr (kWithCuda) {
    if (workspace.card != nullptr) return launch_scan_tiles(rows * scan.tiles(), scan, workspace.stream->handle());
  }
  workspace.workers.for_ranges(rows * scan.tiles(), grain_for(scan.count(0)), [&](Index begin, Index end) {
    for (Index tile = begin; tile < end; ++tile) scan(tile);
  });
}

// The totals of every level lie one after another.
template <class T>
void scan_rows(Index rows, ScanTiles<T> scan, const Workspace& workspace) {
  if (scan.tiles() > 1) {
    run_tiles(rows, ScanTiles<T>{scan.in, nullptr, scan.length, scan.totals}, workspace);
    scan_rows(rows, ScanTiles<Running<T>>{scan.totals, scan.totals, scan.tiles(), scan.totals + rows * scan.tiles()},
              workspace);
  }
  run_tiles(rows, scan, workspace);
}

template <class T>
Step prepare_as(const Shape& shape, const Workspace& workspace) {
  const Index rows = element_count(std::span(shape).first(shape.size() - 1));
  const Index tiles = divide_up(shape.back(), ScanTiles<T>::kTile);
  return [rows, totals = workspace.scratch<Running<T>>(tiles > 1 ? 2 * rows * tiles : 0),
          overflow = workspace.scratch<unsigned>(1)](const Run& run) {
    constexpr bool kWhole = std::is_integral_v<T>;
    if (kWhole) run.workspace.zero(overflow.get(), sizeof(unsigned));
    scan_rows(rows,
              ScanTiles<T>{run.input().data<T>(), run.output.data<T>(), run.output.shape().back(), totals.get(),
                           overflow.get()},
              run.workspace);
    if (kWhole && run.workspace.fetch(overflow.get(), 1)[0] != 0)
      fail(ErrorKind::kAnswer, "a running sum of {} overflows int64. Use --dtype float64.", run.names[0]);
  };
}

}  // namespace

Step ScanProblem::prepare(const Variant& /*variant*/, const Workspace& workspace) const {
  if (output->dtype == DType::kInt64) return prepare_as<Index>(output->shape, workspace);
  return visit_floating(output->dtype, [&]<class T>(T) { return prepare_as<T>(output->shape, workspace); });
}

Declaration declare_scan() {
  return {
      .name = "scan",
      .summary = "Take running sums along the last axis, as numpy.cumsum does.",
      .inputs = {"A"},
      .variants = {{"cub", Backend::kKernel, "tiles, on CUB's block scan", 0.9},
                   {"tiles", Backend::kCpu, "the same on all threads", 0.6}},
      .examples = {"scan data/signal.csv -o sums.csv"},
      .bench = {{1 << 12, 1 << 16, 1 << 20, 1 << 24}, {"normal --shape {n}"}},
      .make = make_operation<Scan>,
  };
}

}  // namespace gpukit
