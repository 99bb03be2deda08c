// From a variant to the work that it stands for.
#include <algorithm>

#include "lib/algebra/openblas.hpp"
#include "lib/arrays/conversion.hpp"
#include "lib/core/config.hpp"
#include "lib/cuda/blas.hpp"
#include "lib/ops/matmul/matmul.hpp"
#include "lib/primitives/largest.hpp"

namespace gpukit {
namespace {

void require_single_range(const Run& run) {
  for (const Array* const input : run.inputs) {
    const Index parts = input->spec.value_bytes() / Index{sizeof(double)};
    if (largest_magnitude({input->data(), DType::kFloat64}, parts, run.workspace) > kHighest<float>)
      fail(ErrorKind::kAnswer, "an input has values too large for that --precision. Leave the option out.");
  }
}

// Runs a step on copies in another type.
Step converted(const Problem& problem, DType working, const Step& step, const Workspace& workspace) {
  const auto arrays = std::make_shared<std::vector<Array>>();
  for (const Spec& spec : {problem.inputs[0], problem.inputs[1], problem.output.value()})
    arrays->push_back(workspace.allocate(spec.with(working)));
  return [=, clipped = workspace.scratch<unsigned long long>(1)](const Run& run) {
    const auto cast = [&](const Array& from, Array& to) {
      const Cast job{from.data(), from.dtype(), to.data(), to.dtype(), from.spec.stored()};
      if (run.workspace.card != nullptr) return run.workspace.stream->cast(job, clipped.get());
      cast_values(job, run.workspace.workers);
    };
    for (size_t i = 0; i < 2; ++i) cast(run.input(i), (*arrays)[i]);
    const Array* const copies[] = {arrays->data(), &(*arrays)[1]};
    step({copies, run.names, arrays->back(), run.workspace, run.result});
    cast(arrays->back(), run.output);
  };
}

// Makes the product of a matrix and its own transpose exactly symmetric, from its lower triangle. Two arrays that hold
// the same values are noticed too, but only a long product waits for that answer, to be spared the other triangle.
Multiply symmetrised(const Multiply& multiply, const Workspace& workspace) {
  constexpr double kWorthWaiting = 2e11;  // multiply-adds
  return [multiply, verdicts = workspace.scratch<int>(kComparingBlocks)](Product product, const Workspace& place) {
    if constexpr (kWithCuda) {
      const auto compare = [&] { return launch_compare_factors(product, verdicts.get(), place.stream->handle()); };
      const bool one_array = product.a.data == product.b.data && product.a.transposed != product.b.transposed;
      const double work = static_cast<double>(product.batches * product.m * product.n) * static_cast<double>(product.k);
      const bool decided = one_array || work > kWorthWaiting;
      product.symmetric = one_array || (decided && std::ranges::max(place.fetch(verdicts.get(), compare())) == 0);
      multiply(product, place);
      if (product.symmetric || !decided)
        launch_mirror(product, verdicts.get(), decided ? 0 : compare(), place.stream->handle());
    }
  };
}

}  // namespace

bool sums_stay_exact(const Run& run, Index depth) {
  auto bound = static_cast<double>(depth);
  for (const Array* const input : run.inputs)
    bound *= largest_magnitude({input->data(), input->dtype()}, input->spec.stored(), run.workspace);
  return bound < 0x1p53;
}

std::string MatmulProblem::arithmetic_of(const Variant& variant, const Workspace& workspace) const {
  if (one_.dtype == DType::kInt64) return "exact";
  if constexpr (kWithCuda) {
    if (variant.library == Library::kCublasLt &&
        cuda::has_reduced_product(one_.dtype, settings_.precision, *workspace.card)) {
      return one_.dtype == DType::kFloat16 ? "fp16"
             : is_complex(one_.dtype)      ? "tf32"
                                           : name_in(precision_choices(), settings_.precision);
    }
  }
  return splits(variant) ? "split" : "plain";
}

// A split product adds its counts to `tiles`.
Multiply MatmulProblem::plan(const Variant& variant, const Product& shape, const std::shared_ptr<TierCounts>& tiles,
                             const Workspace& workspace) const {
  if (!variant.on_gpu()) {
    return [method = variant.is(Multiplying::kPlain) ? multiply_directly : multiply_with_openblas](
               const Product& product, const Workspace& host) { method(product, host.workers); };
  }
  if constexpr (kWithCuda) {
    if (variant.library == Library::kCublasLt &&
        cuda::has_reduced_product(shape.dtype, settings_.precision, *workspace.card))
      return cuda::plan_reduced_product(shape, settings_.precision, shape.batches == element_count(batch_), workspace);
    if (variant.backend == Backend::kLibrary) {
      cuda::start_blas(*workspace.stream);
      return [](const Product& product, const Workspace& place) { cuda::gemm(product, *place.stream); };
    }
    if (splits(variant)) {
      // cuBLAS sums in parts where the result is small, and the error has to keep up with that.
      const bool in_parts = settings_.whole_result.value_or(output->stored()) < Index{1} << 21;
      return [tiles, split = cuda::plan_split_product(shape, variant.is(Multiplying::kTensorMma), in_parts, workspace)](
                 const Product& product, const Workspace& place) {
        std::ranges::transform(split(product, place), *tiles, tiles->begin(), std::plus());
      };
    }
    if (shape.dtype == DType::kInt64) {
      return [overflows = workspace.scratch<int>(1)](const Product& product, const Workspace& place) {
        place.zero(overflows.get(), sizeof(int));
        launch_exact_product(product, overflows.get(), place.stream->handle());
        if (place.fetch(overflows.get(), 1)[0] != 0)
          fail(ErrorKind::kAnswer,
               "the product overflows 64-bit integers. Convert an input to float64 first, with: convert --dtype "
               "float64");
      };
    }
    return [launch = variant.is(Multiplying::kSingleBlock) ? launch_single_block_product
                     : variant.is(Multiplying::kPlain)     ? launch_naive_product
                     : variant.is(Multiplying::kTiled)     ? launch_tiled_product
                                                           : launch_register_tiled_product](
               const Product& product, const Workspace& place) { launch(product, place.stream->handle()); };
  }
  return {};
}

Step MatmulProblem::prepare(const Variant& variant, const Workspace& workspace) const {
  if (one_.k == 0) return [](const Run& run) { run.workspace.zero(run.output.data(), run.output.spec.bytes()); };
  if (output->stored() == 0) return {};
  Product shape = one_;
  shape.dtype = working_type(variant);
  const auto tiles = std::make_shared<TierCounts>();
  Multiply multiply = plan(variant, shape, tiles, workspace);
  if (variant.on_gpu() && shape.could_be_symmetric()) multiply = symmetrised(multiply, workspace);
  Step step = [this, shape, multiply, tiles](const Run& run) {
    *tiles = {};
    for (const Product& product : products(shape, run)) multiply(product, run.workspace);
    if (*tiles == TierCounts()) return;
    run.result.facts = {
        {"tiles_by_halves", (*tiles)[0]}, {"tiles_by_thirds", (*tiles)[1]}, {"plain_tiles", (*tiles)[2]}};
  };
  if (shape.dtype != one_.dtype) step = converted(*this, shape.dtype, step, workspace);
  return [this, step, converts = shape.dtype != one_.dtype,
          arithmetic = arithmetic_of(variant, workspace)](const Run& run) {
    if (converts && one_.dtype == DType::kInt64 && !sums_stay_exact(run, one_.k))
      throw Declined("these integers are too large to be summed exactly in float64. Use --variant naive or direct.");
    if (converts && is_double(one_.dtype)) require_single_range(run);
    step(run);
    run.result.facts.emplace_back("arithmetic", arithmetic);
  };
}

}  // namespace gpukit
