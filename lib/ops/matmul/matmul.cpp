#include "lib/ops/matmul/matmul.hpp"

#include <algorithm>

#include "lib/core/config.hpp"
#include "lib/cuda/blas.hpp"
#include "lib/ops/catalogue.hpp"

namespace gpukit {
namespace {

struct Matrix {
  Index rows;
  Index columns;
};

Matrix matrix_of(const Shape& shape, bool transposed, bool vector_is_row) {
  if (shape.size() == 1) return vector_is_row ? Matrix{1, shape[0]} : Matrix{shape[0], 1};
  const Matrix stored{shape[shape.size() - 2], shape.back()};
  return transposed ? Matrix{stored.columns, stored.rows} : stored;
}

Shape leading_axes(const Shape& shape, size_t rank) {
  Shape result(shape.begin(), shape.end() - std::min<Index>(2, std::ssize(shape)));
  result.insert(result.begin(), rank - result.size(), 1);
  return result;
}

class Matmul final : public Operation {
 public:
  void declare(Options& options) override {
    options.flag("--ta", transpose_a_, "Transpose A first.");
    options.flag("--tb", transpose_b_, "Transpose B first.");
    options.choice("--precision", ieee_, {{"full", false}, {"ieee", true}},
                   "full is never less accurate than the input type's arithmetic; ieee is that arithmetic. Every "
                   "variant meets both.");
  }

  [[nodiscard]] std::unique_ptr<Problem> infer(const Request& request) const override {
    return std::make_unique<MatmulProblem>(request, transpose_a_, transpose_b_);
  }

 private:
  bool transpose_a_ = false;
  bool transpose_b_ = false;
  bool ieee_ = false;
};

}  // namespace

MatmulProblem::MatmulProblem(const Request& request, bool transpose_a, bool transpose_b) {
  const Spec& a = request.inputs[0];
  const Spec& b = request.inputs[1];
  const std::string operands = request.describe_input(0) + " and " + request.describe_input(1);
  if (a.rank() == 0 || b.rank() == 0) refuse("{}, but both need at least one axis.", operands);
  const Matrix left = matrix_of(a.shape, transpose_a, true);
  const Matrix right = matrix_of(b.shape, transpose_b, false);
  if (left.columns != right.rows) {
    std::string hint;
    if (b.rank() > 1 && left.columns == right.columns) hint = transpose_b ? " Leave out --tb?" : " Did you mean --tb?";
    if (a.rank() > 1 && left.rows == right.rows) hint = transpose_a ? " Leave out --ta?" : " Did you mean --ta?";
    refuse("{}, but the inner sizes must match.{}", operands, hint);
  }

  const size_t batch_rank = std::max({a.rank(), b.rank(), size_t{2}}) - 2;
  a_batch_ = leading_axes(a.shape, batch_rank);
  b_batch_ = leading_axes(b.shape, batch_rank);
  for (size_t axis = 0; axis < batch_rank; ++axis) {
    if (a_batch_[axis] != b_batch_[axis] && a_batch_[axis] != 1 && b_batch_[axis] != 1) {
      refuse("{}, but their leading axes must be equal or 1.", operands);
    }
    batch_.push_back(a_batch_[axis] == 1 ? b_batch_[axis] : a_batch_[axis]);
  }

  DType dtype = DType::kInt64;
  if (is_floating(a.dtype) || is_floating(b.dtype)) {
    dtype = promote_to_floating(a.dtype, b.dtype);
    if (request.wants_double()) dtype = promote_to_floating(dtype, DType::kFloat64);
  }
  one_ = {.dtype = dtype,
          .m = left.rows,
          .n = right.columns,
          .k = left.columns,
          .a = {.transposed = transpose_a && a.rank() > 1},
          .b = {.transposed = transpose_b && b.rank() > 1}};
  inputs = {{dtype, a.shape}, {dtype, b.shape}};
  output = {dtype, batch_};
  if (a.rank() > 1) output->shape.push_back(one_.m);
  if (b.rank() > 1) output->shape.push_back(one_.n);
  const auto fits_half = [](DType type) { return type == DType::kFloat16 || size_of(type) == 1; };
  if (dtype == DType::kFloat32 && fits_half(a.dtype) && fits_half(b.dtype))
    output->metadata.rounds_to = DType::kFloat16;
}

std::string MatmulProblem::refusal(const Variant& variant) const {
  if (variant.name == "direct") return {};
  if (one_.dtype == DType::kInt64)
    return "integer products are computed exactly, which only the CPU's direct variant does";
  const bool counts_in_32_bits = variant.library != Library::kNone || variant.name == "register-tiled";
  return counts_in_32_bits && std::max({one_.m, one_.n, one_.k}) > INT32_MAX ? "an extent is past 2^31" : "";
}

Cost MatmulProblem::cost(const Variant& /*variant*/) const {
  const auto outputs = static_cast<double>(output->stored());
  return {.bytes = footprint(),
          .flops = (is_complex(one_.dtype) ? 8 : 2) * outputs * static_cast<double>(one_.k),
          .counted = true};
}

std::vector<Product> MatmulProblem::products(const Run& run) const {
  // Trailing batch axes merge for as long as each operand is repeated along all of them or along none.
  Product product = one_;
  size_t outer = batch_.size();
  bool a_moves = true;
  bool b_moves = true;
  for (; outer > 0; --outer) {
    const size_t axis = outer - 1;
    if (batch_[axis] == 1) continue;
    if (product.batches > 1 && (a_moves != (a_batch_[axis] > 1) || b_moves != (b_batch_[axis] > 1))) break;
    a_moves = a_batch_[axis] > 1;
    b_moves = b_batch_[axis] > 1;
    product.batches *= batch_[axis];
  }
  product.a.batch_stride = a_moves ? one_.m * one_.k : 0;
  product.b.batch_stride = b_moves ? one_.k * one_.n : 0;

  const Shape strides = strides_of(batch_);
  const auto first_matrix = [&](const Shape& operand, Index batch) {
    Index matrix = 0;
    for (size_t axis = 0; axis < operand.size(); ++axis) {
      matrix = matrix * operand[axis] + batch / strides[axis] % operand[axis];
    }
    return matrix * size_of(one_.dtype);
  };
  std::vector<Product> result;
  for (Index batch = 0; batch < element_count(batch_); batch += product.batches) {
    product.a.data = run.input(0).data() + first_matrix(a_batch_, batch) * one_.m * one_.k;
    product.b.data = run.input(1).data() + first_matrix(b_batch_, batch) * one_.k * one_.n;
    product.c = run.output.data() + first_matrix(batch_, batch) * one_.m * one_.n;
    result.push_back(product);
  }
  return result;
}

Step MatmulProblem::prepare(const Variant& variant, const Workspace& workspace) const {
  if (one_.k == 0) return [](const Run& run) { run.workspace.zero(run.output.data(), run.output.spec.bytes()); };
  std::function<void(const Product&, const Run&)> multiply;
  if (!variant.on_gpu()) {
    const auto method = variant.name == "direct" ? multiply_directly : multiply_with_openblas;
    multiply = [method](const Product& product, const Run& run) { method(product, run.workspace.workers); };
  } else if constexpr (kWithCuda) {
    if (variant.backend == Backend::kLibrary) {
      cuda::start_blas(*workspace.stream);
      multiply = [](const Product& product, const Run& run) { cuda::gemm(product, *run.workspace.stream); };
    } else {
      const auto launch = variant.name == "single-block" ? launch_single_block_product
                          : variant.name == "naive"      ? launch_naive_product
                          : variant.name == "tiled"      ? launch_tiled_product
                                                         : launch_register_tiled_product;
      multiply = [launch](const Product& product, const Run& run) { launch(product, run.stream()); };
    }
  }
  return [this, multiply](const Run& run) {
    for (const Product& product : products(run)) multiply(product, run);
  };
}

std::vector<size_t> MatmulProblem::cuttable_axes() const {
  std::vector<size_t> axes;
  for (size_t axis = 0; axis < output->rank(); ++axis) axes.push_back(axis);
  return axes;
}

// A box of C needs the same rows of A and columns of B, in full.
Piece MatmulProblem::piece(const Box& box) const {
  std::vector<Box> boxes{Box::whole(inputs[0].shape), Box::whole(inputs[1].shape)};
  const auto follow = [&](Box& operand, size_t axis, size_t output_axis) {
    if (operand.extent[axis] == 1) return;
    operand.begin[axis] = box.begin[output_axis];
    operand.extent[axis] = box.extent[output_axis];
  };
  for (Box& operand : boxes) {
    const size_t rank = operand.extent.size();
    for (size_t axis = 0; axis + 2 < rank; ++axis) follow(operand, axis, batch_.size() + 2 + axis - rank);
  }
  if (inputs[0].rank() > 1) follow(boxes[0], inputs[0].rank() - (one_.a.transposed ? 1 : 2), batch_.size());
  if (inputs[1].rank() > 1) follow(boxes[1], inputs[1].rank() - (one_.b.transposed ? 2 : 1), output->rank() - 1);
  const Request request{{{one_.dtype, boxes[0].extent}, {one_.dtype, boxes[1].extent}}, {"A", "B"}};
  return {std::make_unique<MatmulProblem>(request, one_.a.transposed, one_.b.transposed), boxes};
}

Declaration declare_matmul() {
  return {
      .name = "matmul",
      .summary = "Multiply matrices, vectors or stacks of matrices, as NumPy's A @ B does.",
      .inputs = {"A", "B"},
      .variants = {{"single-block", Backend::kKernel, "one block of threads does everything", 0.0003},
                   {"naive", Backend::kKernel, "one dot product a thread", 0.06},
                   {"tiled", Backend::kKernel, "tiles in shared memory", 0.13},
                   {"register-tiled", Backend::kKernel, "a square of results a thread, in registers", 0.65},
                   {"cublas", Backend::kLibrary, "cuBLAS", 0.85, Library::kCublas},
                   {"direct", Backend::kCpu, "plain loops, for small and for integer matrices", 0.03},
                   {"openblas", Backend::kCpu, "OpenBLAS, a tile a thread", 0.8, Library::kOpenBlas}},
      .examples = {"matmul data/a.npy data/b.npy -o c.npy", "matmul data/a.npy data/a.npy --ta --verify -o gram.csv"},
      .sample = {{64, 256, 1024, 2048}, {"normal --shape {n}x{n}", "normal --shape {n}x{n} --seed 1"}},
      .make = make_operation<Matmul>,
  };
}

}  // namespace gpukit
