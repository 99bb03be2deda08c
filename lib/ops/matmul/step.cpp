// From a variant to the work that it stands for.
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

}  // namespace

bool sums_stay_exact(const Run& run, Index depth) {
  auto bound = static_cast<double>(depth);
  for (const Array* const input : run.inputs)
    bound *= largest_magnitude({input->data(), input->dtype()}, input->spec.stored(), run.workspace);
  return bound < 0x1p53;
}

Multiply MatmulProblem::plan(const Variant& variant, const Product& shape, const Workspace& workspace) const {
  if (!variant.on_gpu()) {
    return [method = variant.is(Multiplying::kPlain) ? multiply_directly : multiply_with_openblas](
               const Product& product, const Workspace& host) { method(product, host.workers); };
  }
  if constexpr (kWithCuda) {
    if (variant.library == Library::kCublas) {
      cuda::start_blas(*workspace.stream);
      return [](const Product& product, const Workspace& place) { cuda::gemm(product, *place.stream); };
    }
    if (variant.library == Library::kCublasLt)
      return cuda::plan_reduced_product(shape, settings_.precision, shape.batches == element_count(batch_), workspace);
    if (splits(variant)) return cuda::plan_split_product(shape, variant.is(Multiplying::kTensorMma), workspace);
    if (shape.dtype == DType::kInt64) {
      return [overflows = workspace.scratch<int>(1)](const Product& product, const Workspace& place) {
        place.zero(overflows.get(), sizeof(int));
        launch_exact_product(product, overflows.get(), place.stream->handle());
        if (place.fetch(overflows.get(), 1)[0] != 0)
          fail(ErrorKind::kAnswer, "the product overflows 64-bit integers. Convert an input to float64 first.");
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
  Step step = [this, shape, multiply = plan(variant, shape, workspace)](const Run& run) {
    for (const Product& product : products(shape, run)) multiply(product, run.workspace);
  };
  if (shape.dtype != one_.dtype) step = converted(*this, shape.dtype, step, workspace);
  return [this, step, converts = shape.dtype != one_.dtype, arithmetic = arithmetic_of(variant)](const Run& run) {
    if (converts && one_.dtype == DType::kInt64 && !sums_stay_exact(run, one_.k))
      throw Declined("these integers are too large to be summed exactly in float64. Use --variant naive or direct.");
    if (converts && is_double(one_.dtype)) require_single_range(run);
    step(run);
    run.result.facts.emplace_back("arithmetic", arithmetic);
  };
}

}  // namespace gpukit
