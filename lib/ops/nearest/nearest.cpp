#include "lib/ops/nearest/nearest.hpp"

#include "kernels/nearest/screen.hpp"
#include "lib/core/config.hpp"
#include "lib/cuda/blas.hpp"
#include "lib/primitives/agreement.hpp"

namespace gpukit {
namespace {

class NearestProblem final : public Problem {
 public:
  NearestProblem(const Request& request, Index count, Metric metric) {
    bool single = !request.wants_double();
    for (size_t i = 0; i < request.inputs.size(); ++i) {
      const Spec& input = request.inputs[i];
      if (input.rank() != 2 || element_count(input.shape) == 0 || input.shape[1] > INT32_MAX) {
        refuse(
            "{}, but it must be a matrix with a row for each point, and cannot be empty. To turn a vector into one "
            "row, use: eval 'x[None, :]'",
            request.describe_input(i));
      }
      if (is_complex(input.dtype))
        refuse("{} is complex, but points must be real. Put the real and the imaginary parts in separate columns.",
               request.names[i]);
      single &= is_floating(input.dtype) && !is_double(input.dtype);
    }
    const Spec& queries = request.inputs[0];
    const Spec& points = request.inputs.back();
    if (queries.shape[1] != points.shape[1])
      refuse("{} and {}, but their rows must have the same length.", request.describe_input(0),
             request.describe_input(1));
    require_common_order(request, true);
    const Index candidates = points.shape[0] - (request.inputs.size() == 1 ? 1 : 0);
    if (count > candidates) {
      refuse("{}, so --count can be {} at most, and not {}.", request.describe_input(request.inputs.size() - 1),
             candidates, count);
    }
    search_ = {queries.shape[0], points.shape[0], points.shape[1], count, metric};
    const DType dtype = floating_type(false, !single);
    for (const Spec& input : request.inputs) inputs.push_back({dtype, input.shape});
    output = {DType::kInt64, {search_.queries, count}};
    output->metadata.row_names = queries.metadata.row_names;
    further = {request.wanted.further[0] ? std::optional(output->with(dtype)) : std::nullopt};
  }

  [[nodiscard]] std::string refusal(const Variant& variant) const override {
    constexpr Index kWidestForHalves = 65536;
    return uses_halves(screening_of(variant)) && search_.width > kWidestForHalves
               ? "its sums over such long rows would rule out too little"
               : "";
  }

  [[nodiscard]] Cost cost(const Variant& variant) const override {
    const double pairs = static_cast<double>(search_.queries) * static_cast<double>(search_.points);
    const DType dtype = inputs[0].dtype;
    const bool halves = uses_halves(screening_of(variant));
    return {.bytes = 4 * footprint() + 2 * pairs * (halves ? 1.0 / 8 : static_cast<double>(size_of(dtype))),
            .flops = 2 * pairs * static_cast<double>(search_.width),
            .scratch = neighbour_scratch(search_, screening_of(variant), dtype),
            .counted = true,
            .in_double = is_double(dtype) && !halves};
  }

  [[nodiscard]] Step prepare(const Variant& variant, [[maybe_unused]] const Workspace& workspace) const override {
    const Screening screening = screening_of(variant);
    if constexpr (kWithCuda) {
      if (screening == Screening::kCublas) cuda::start_blas(*workspace.stream);
      if (uses_halves(screening)) {
        workspace.stream->handle();  // selects the device
        if (!has_mma_screen())
          throw Declined("it needs a card, and a build, for compute capability 7.5 or later. Use another --variant.");
      }
    }
    return [this, screening](const Run& run) { find_neighbours(search_, screening, run); };
  }

  [[nodiscard]] Check check(Inputs originals, const Array& result, const Workers& workers) const override {
    return check_neighbours(search_, originals, result, workers);
  }

 private:
  static Screening screening_of(const Variant& variant) { return static_cast<Screening>(variant.method); }

  NeighbourSearch search_{};
};

class Nearest final : public Operation {
 public:
  void declare(Options& options) override {
    options.count("--count", count_, 1, INT32_MAX, "How many neighbours each query gets.").required = true;
    options.choice("--metric", metric_,
                   Choices<Metric>{{"l2", Metric::kL2}, {"cosine", Metric::kCosine}, {"dot", Metric::kDot}},
                   "l2 is the Euclidean distance, and cosine is 1 - cos. With dot, the rows with the largest dot "
                   "products are the nearest.");
  }

  [[nodiscard]] std::unique_ptr<Problem> infer(const Request& request) const override {
    return std::make_unique<NearestProblem>(request, count_.value_or(1), metric_);
  }

 private:
  std::optional<Index> count_;
  Metric metric_ = Metric::kL2;
};

}  // namespace

Declaration declare_nearest() {
  return {
      .name = "nearest",
      .summary =
          "For each row of QUERIES, find the indices of the nearest rows of POINTS. The further result is distances.",
      .inputs = {"QUERIES", "POINTS"},
      .optional_inputs = 1,
      .results = {"indices", "distances"},
      .variants = {Variant{"tensor-mma", Backend::kKernel, "a float16 product on tensor cores picks the candidates", 4,
                           Library::kNone, "cublas"}
                       .by(Screening::kTensorMma),
                   Variant{"tensor", Backend::kKernel, "the same in the card's best form: wgmma on Hopper", 8,
                           Library::kNone, "cublas"}
                       .by(Screening::kTensor),
                   Variant{"cublas", Backend::kLibrary, "cuBLAS's products pick them, tile by tile", 0.5,
                           Library::kCublas}
                       .by(Screening::kCublas),
                   Variant{"openblas", Backend::kCpu, "the same on all threads", 0.3, Library::kOpenBlas}.by(
                       Screening::kOpenBlas)},
      .examples = {"nearest data/a.npy --count 3 -o neighbours.csv -o distances=distances.csv",
                   "nearest data/a.npy data/a.npy --count 1 --metric cosine -o all.npz"},
      .bench = {{256, 1024, 4096, 16384}, {"normal --shape {n}x128"}, "--count 10"},
      .make = make_operation<Nearest>,
  };
}

}  // namespace gpukit
