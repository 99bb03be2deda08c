#include "lib/ops/eig/eig.hpp"

#include "lib/ops/eig/hermitian.hpp"
#include "lib/ops/eig/subspace.hpp"
#include "lib/ops/sparse_solve/card_factors.hpp"

namespace gpukit {
namespace {

struct EigSettings {
  std::optional<Index> count;
  std::optional<SpectrumEnd> end;
  std::optional<double> near;
  std::optional<double> tolerance;
};

class EigProblem final : public Problem {
 public:
  EigProblem(const Request& request, const EigSettings& settings) {
    require_square_matrices(request);
    const Spec& a = request.inputs[0];
    const Index order = a.shape.back();
    if (settings.count > order)
      refuse("{}, so it has {} eigenvalues, and --count cannot be {}.", request.describe_input(0), order,
             *settings.count);
    const auto is_single = [](const Spec& spec) { return is_floating(spec.dtype) && !is_double(spec.dtype); };
    const bool single = std::ranges::all_of(request.inputs, is_single) && !request.wants_double();
    const bool complex = is_complex(a.dtype) || is_complex(request.inputs.back().dtype);
    const Shape stack(a.shape.begin(), a.shape.end() - 2);
    problem_ = {.matrices = element_count(stack),
                .order = order,
                .count = settings.count.value_or(order),
                .end = settings.end.value_or(SpectrumEnd::kSmallest),
                .near = settings.near,
                .tolerance = settings.tolerance.value_or(default_tolerance(single))};
    if (settings.count || request.inputs.size() > 1) {
      for (const Spec& input : request.inputs) problem_.roundings.push_back(rounding_of_symmetry(input.dtype));
    } else {
      problem_.hermitian =
          !find_asymmetry(*request.option_arrays.at(0), rounding_of_symmetry(a.dtype), request.names[0]);
    }

    // A search space that is most of the whole space gains nothing.
    const bool sparse = a.sparse() && 2 * kBlocksHeld * block_size_for(problem_.count) < order;
    constexpr Index kLargestDense = 32000;  // LAPACK counts its 2 n^2 of scratch in 32 bits
    if (!sparse && order > kLargestDense) {
      refuse("{}, but all eigenvalues are found only up to order {}. Ask for a few of a sparse matrix with --count.",
             request.describe_input(0), kLargestDense);
    }
    for (const Spec& input : request.inputs) {
      inputs.push_back({floating_type(complex, true), input.shape});
      if (sparse) inputs.back().nonzeros = input.stored();
    }
    const auto result = [&](bool is_complex_result, const Shape& own) {
      Spec spec{floating_type(is_complex_result, true), stack};
      spec.shape.insert(spec.shape.end(), own.begin(), own.end());
      if (single) spec.metadata.rounds_to = floating_type(is_complex_result, false);
      return spec;
    };
    output = result(!problem_.hermitian, {problem_.count});
    further = {result(complex || !problem_.hermitian, {order, problem_.count})};
    further[0]->metadata.row_names = a.metadata.row_names;
    if (!request.wanted.further[0]) further[0].reset();
  }

  [[nodiscard]] Cost cost(const Variant& variant) const override {
    const auto order = static_cast<double>(problem_.order);
    const double each = is_complex(inputs[0].dtype) ? 4 : 1;
    if (inputs[0].sparse()) {
      // The factors are taken to be those of a mesh, and the iteration to take ten steps.
      const Index held = kBlocksHeld * block_size_for(problem_.count);
      const auto entries = static_cast<double>(inputs[0].stored());
      return {.bytes = 200 * entries * static_cast<double>(held),
              .flops = each * (entries * entries / 100 + 100 * order * static_cast<double>(held * held)),
              .scratch = 2 * inputs[0].bytes() + 5 * held * problem_.order * size_of(inputs[0].dtype),
              .delay = variant.on_gpu() ? 0.5 : 0};
    }
    const auto elements = static_cast<double>(inputs[0].stored());
    const double seconds_a_column = problem_.hermitian ? 5e-5 : 1e-3;  // a card starts each one's work by itself
    return {.bytes = elements * order * 2,
            .flops = each * (problem_.hermitian ? 2 : 10) * (further[0] ? 2.5 : 1) * elements * order,
            .scratch = 5 * inputs[0].bytes() / problem_.matrices,
            .delay = variant.on_gpu() ? static_cast<double>(problem_.matrices) * (2e-3 + seconds_a_column * order) : 0};
  }

  [[nodiscard]] Step prepare(const Variant& /*variant*/, const Workspace& workspace) const override {
    if (inputs[0].sparse()) {
      start_block_iteration(workspace);
      return
          [this](const Run& run) { find_sparse_eigenvalues(problem_, run, std::exchange(early_ordering_, {}).lock()); };
    }
    start_block_algebra(workspace);
    return [this](const Run& run) { find_dense_eigenvalues(problem_, run); };
  }

  // Orders A for its factorisation, unless some rows suggest that multigrid will serve.
  [[nodiscard]] std::shared_ptr<void> begin_early(const HostInputs& on_host, const Workers& workers) const override {
    if (!inputs[0].sparse() || is_complex(inputs[0].dtype) || inputs[0].stored() > kMostFactorisedEntries)
      return nullptr;
    const std::shared_ptr<const Array> a = on_host(0);
    if (!a || (!problem_.near && problem_.end == SpectrumEnd::kSmallest && seems_diagonally_dominant(*a)))
      return nullptr;
    const auto early = std::make_shared<EarlyOrdering>(a, workers);
    early_ordering_ = early;
    return early;
  }

  [[nodiscard]] Check check(Inputs originals, const Array& result, const Workers& workers) const override {
    return check_eigenvalues(problem_, originals, result, workers);
  }

 private:
  static void require_square_matrices(const Request& request) {
    const Shape& a = request.inputs[0].shape;
    if (a.size() < 2 || element_count(a) == 0 || a[a.size() - 2] != a.back()) {
      refuse("{}, but it must be a square matrix or a stack of them, and cannot be empty. svd takes other shapes.",
             request.describe_input(0));
    }
    const Shape& b = request.inputs.back().shape;
    if (b != a && b != Shape{a.back(), a.back()})
      refuse("{} and {}, but they must have the same shape.", request.describe_input(0), request.describe_input(1));
  }

  Eigenproblem problem_;
  mutable std::weak_ptr<const EarlyOrdering> early_ordering_;
};

class Eig final : public Operation {
 public:
  void declare(Options& options) override {
    options.count("--count", settings_.count, 1, INT32_MAX,
                  "Find only N values of a symmetric or Hermitian problem. A sparse matrix then stays sparse.");
    options.choice("--which", settings_.end,
                   Choices<SpectrumEnd>{{"smallest", SpectrumEnd::kSmallest}, {"largest", SpectrumEnd::kLargest}},
                   "Which values --count finds. The sign counts, so -5 is smaller than 1. Default: smallest.");
    options.value("--near", "V", settings_.near, parse_real, "Make --count find the values nearest to V.");
    options.value("--tol", "T", settings_.tolerance, parse_non_negative,
                  "With --count, the largest residual, relative to the largest value found. Default: 1e-8, or 1e-4 for "
                  "float32.");
  }

  // The results of a lone A are real or complex as its values are Hermitian or not, so infer() must see those.
  Binding bind(std::vector<std::string> words, const Surroundings& around) override {
    if (words.empty() && around.previous != Surroundings::Previous::kNone) words.emplace_back(kPrevious);
    return {words, words.size() == 1 && !settings_.count ? words : std::vector<std::string>()};
  }

  void resolve(const Loader& /*load*/) override {
    if (settings_.end && settings_.near) refuse("--which and --near both choose the values. Give only one.");
    if (!settings_.count && (settings_.end || settings_.near))
      refuse("{} chooses a few values, so say how many with --count.", settings_.end ? "--which" : "--near");
  }

  [[nodiscard]] std::unique_ptr<Problem> infer(const Request& request) const override {
    return std::make_unique<EigProblem>(request, settings_);
  }

 private:
  EigSettings settings_;
};

}  // namespace

Declaration declare_eig() {
  return {
      .name = "eig",
      .summary =
          "Find all or a few of the eigenvalues of A, or of A x = v B x. The further result, vectors, holds the "
          "eigenvectors.",
      .inputs = {"A", "B"},
      .optional_inputs = 1,
      .results = {"values", "vectors"},
      .variants = {{"cusolver", Backend::kLibrary, "cuSOLVER; for sparse factors, cuDSS", 0.1, Library::kCusolver},
                   {"lapack", Backend::kCpu, "LAPACK, on one thread; for sparse factors, MUMPS", 0.03,
                    Library::kOpenBlas}},
      .examples = {"eig data/plate.mtx --count 4 -o values.csv -o vectors=modes.npy",
                   "eval 'cov(x)' data/a.npy then eig -o all.npz"},
      .bench = {{64, 256, 1024}, {"normal --shape {n}x{n} --dtype float64"}},
      .make = make_operation<Eig>,
  };
}

}  // namespace gpukit
