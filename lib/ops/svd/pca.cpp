#include "lib/ops/svd/leading.hpp"

namespace gpukit {
namespace {

class Pca final : public Operation {
 public:
  void declare(Options& options) override {
    options.count("--rank", rank_, 1, INT32_MAX, "How many components to find.").required = true;
    options.flag("--standardize", standardised_, "First divide each column by its standard deviation.");
    options.value("--tol", "T", tolerance_, parse_non_negative,
                  "The largest residual, relative to the largest singular value. Default: 1e-8, or 1e-4 for float32.");
  }

  [[nodiscard]] std::unique_ptr<Problem> infer(const Request& request) const override {
    const Spec& a = request.inputs[0];
    if (a.rank() != 2 || a.shape[0] < 2 || a.shape[1] == 0)
      refuse("{}, but it must be a matrix with a row for each sample, and at least two rows.",
             request.describe_input(0));
    if (is_complex(a.dtype))
      refuse("{} is complex, but pca takes real samples. Subtract the mean, and use svd --rank.", request.names[0]);
    return std::make_unique<LeadingProblem>(request, Truncation{rank_.value_or(1), tolerance_, true, standardised_});
  }

 private:
  std::optional<Index> rank_;
  std::optional<double> tolerance_;
  bool standardised_ = false;
};

}  // namespace

Declaration declare_pca() {
  return {
      .name = "pca",
      .summary =
          "Find the principal components of A's rows, and give their scores. The further results are components, "
          "variance and mean.",
      .inputs = {"A"},
      .results = {"scores", "components", "variance", "mean"},
      .variants = {{"cusolver", Backend::kLibrary, "block Krylov, by cuBLAS and cuSOLVER", 0.5, Library::kCusolver},
                   {"lapack", Backend::kCpu, "the same by OpenBLAS, with products on all threads", 0.3,
                    Library::kOpenBlas}},
      .examples = {"pca data/a.npy --rank 2 -o scores.csv -o variance=variance.csv",
                   "pca data/a.npy --rank 5 --standardize -o all.npz"},
      .bench = {{64, 256, 1024}, {"normal --shape {n}x{n}"}, "--rank 8"},
      .make = make_operation<Pca>,
  };
}

}  // namespace gpukit
