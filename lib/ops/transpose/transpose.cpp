#include "lib/ops/transpose/transpose.hpp"

#include <numeric>

#include "lib/arrays/permute.hpp"
#include "lib/core/config.hpp"
#include "lib/core/derive.hpp"
#include "lib/cuda/blas.hpp"
#include "lib/cuda/finite.hpp"
#include "lib/model/sparse_problem.hpp"

namespace gpukit {
namespace {

enum class Transposing : std::uint8_t { kPlain, kTiled };

class Transpose final : public Operation {
 public:
  void declare(Options& options) override {
    options.value("--axes", "LIST", axes_, parse_axes,
                  "The input's axes in their new order, such as 2,0,1 or C,Y,X. Default: swap the first two.");
    options.flag("--conjugate", conjugate_, "Conjugate complex values.");
  }

  [[nodiscard]] std::unique_ptr<Problem> infer(const Request& request) const override {
    const size_t rank = request.inputs[0].rank();
    std::vector<size_t> axes(rank);
    std::iota(axes.begin(), axes.end(), 0);
    if (rank > 1) std::swap(axes[0], axes[1]);
    if (!axes_.empty()) axes = find_axes(axes_, request.inputs[0], request.names[0]);
    if (axes.size() != rank)
      refuse("{}, so --axes must list {}.", request.describe_input(0),
             rank == 1 ? "its one axis" : fmt::format("all {} axes", rank));
    auto problem = std::make_unique<TransposeProblem>(request.inputs[0], axes, conjugate_);
    if (SparseResultProblem::suits(request) && axes[0] == 1) return kept_sparse(request, *problem, conjugate_);
    return problem;
  }

 private:
  std::vector<AxisName> axes_;
  bool conjugate_ = false;
};

}  // namespace

TransposeProblem::TransposeProblem(const Spec& input, std::vector<size_t> axes, bool conjugate)
    : axes_(std::move(axes)), conjugate_(conjugate), permutation_(plan_permutation(input, axes_, conjugate)) {
  inputs = {{input.dtype, input.shape}};
  IndexMap map = IndexMap::identity(input.shape);
  for (size_t axis = 0; axis < axes_.size(); ++axis) map.axes[axis] = {input.shape[axes_[axis]], axes_[axis]};
  output = derive(input, map);
}

std::string TransposeProblem::refusal(const Variant& variant) const {
  if (variant.library != Library::kCublas) return {};
  const DType dtype = output->dtype;
  if (!is_floating(dtype) || dtype == DType::kFloat16)
    return fmt::format("cuBLAS does not transpose {}", name_of(dtype));
  const bool matrix = permutation_.rank == 1 || (permutation_.rank == 2 && permutation_.moves_last_axis());
  if (!matrix || permutation_.element_bytes != size_of(dtype)) return "cuBLAS transposes single matrices only";
  return std::max(permutation_.extent[0], permutation_.extent[1]) > INT32_MAX ? "an extent is past 2^31" : "";
}

Step TransposeProblem::prepare(const Variant& variant, const Workspace& workspace) const {
  if constexpr (kWithCuda) {
    if (variant.backend == Backend::kLibrary) {
      cuda::start_blas(*workspace.stream);
      return [this](const Run& run) {
        // geam multiplies by 1 + 0i, and 0 times infinity would put NaN in the other part.
        if (is_complex(output->dtype))
          cuda::decline_unless_finite(
              run.input(), run.workspace,
              "cuBLAS would spread NaN or infinity from one part of a complex value to the other.");
        const Index rows = permutation_.rank == 1 ? 1 : permutation_.extent[1];
        cuda::geam_transpose(output->dtype, rows, permutation_.extent[0], conjugate_, run.input().data(),
                             run.output.data(), *run.workspace.stream);
      };
    }
    if (variant.backend == Backend::kKernel) {
      const auto launch = variant.is(Transposing::kTiled) ? launch_tiled_transpose : launch_naive_transpose;
      return
          [this, launch](const Run& run) { launch(permutation_, run.input().data(), run.output.data(), run.stream()); };
    }
  }
  return
      [this](const Run& run) { permute(permutation_, run.input().data(), run.output.data(), run.workspace.workers); };
}

Tile TransposeProblem::tile(const Box& box) const {
  Box source = box;
  for (size_t axis = 0; axis < axes_.size(); ++axis) {
    source.begin[axes_[axis]] = box.begin[axis];
    source.extent[axes_[axis]] = box.extent[axis];
  }
  return {std::make_unique<TransposeProblem>(Spec{output->dtype, source.extent}, axes_, conjugate_), {source}, Shape()};
}

Declaration declare_transpose() {
  return {
      .name = "transpose",
      .summary = "Swap the first two axes, or put all axes in a new order.",
      .inputs = {"A"},
      .variants = {{"naive", Backend::kKernel, "one element per thread", 0.2},
                   Variant{"tiled", Backend::kKernel, "tiles in shared memory, shaped to suit the axes and the element",
                           0.9}
                       .by(Transposing::kTiled),
                   {"geam", Backend::kLibrary, "cuBLAS, for one floating matrix", 0.85, Library::kCublas},
                   {"blocked", Backend::kCpu, "cache-sized tiles on all threads", 0.8}},
      .examples = {"transpose data/a.npy -o t.npy", "transpose data/scene.png --axes 2,0,1 -o planes.npy"},
      .bench = {{128, 512, 2048, 8192}, {"uniform --shape {n}x{n}"}},
      .keeps_looks = true,
      .make = make_operation<Transpose>,
  };
}

}  // namespace gpukit
