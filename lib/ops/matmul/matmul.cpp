#include "lib/ops/matmul/matmul.hpp"

#include <algorithm>

#include "kernels/matmul/split/split.hpp"
#include "lib/algebra/openblas.hpp"
#include "lib/model/sparse_problem.hpp"
#include "lib/primitives/agreement.hpp"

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

// The type in which the operands are held.
DType product_type(const Request& request, const MatmulSettings& settings) {
  const DType a = request.inputs[0].dtype;
  const DType b = request.inputs[1].dtype;
  if (!is_floating(a) && !is_floating(b)) {
    if (settings.reduced())
      refuse(
          "integer products are exact, so --precision does not apply. Leave it out, or convert an input first, with: "
          "convert --dtype float32");
    return DType::kInt64;
  }
  const DType common = promote_to_floating(a, b);

  if (request.wants_double()) return promote_to_floating(common, DType::kFloat64);
  const bool stays_half = request.dtype ? request.dtype == DType::kFloat16 : request.wanted.ends_chain;
  return a == DType::kFloat16 && b == a && stays_half && !request.inputs[0].sparse() && !request.inputs[1].sparse()
             ? a
             : common;
}

// What splitting costs on Hopper beyond its rate: the passes, the last wave's idle share, and each tile's start and
// end.
double split_delay(const SplitProduct& split, Index batches, double flops) {
  // Shorter sums are more accurate in plain arithmetic.
  constexpr Index kShortest = 256;
  if (split.depth < kShortest * split.b.copies) return 1e6;
  const Index tiles = split.a.groups_per_matrix() * split.b.groups_per_matrix() * batches;
  constexpr Index kH100Multiprocessors = 132;  // the seconds below are fitted on that card
  const double waves = static_cast<double>(divide_up(tiles, kH100Multiprocessors)) *
                       (6e-6 + 5.7e-7 * static_cast<double>(split.a.blocks));
  return 3.5e-5 + 3 * static_cast<double>(split.a.bytes(kHalves) + split.b.bytes(kHalves)) / 2.4e12 +
         std::max(0.0, waves - flops / 2.34e14);
}

class Matmul final : public Operation {
 public:
  void declare(Options& options) override {
    options.flag("--ta", settings_.transpose_a, "Transpose A first.");
    options.flag("--tb", settings_.transpose_b, "Transpose B first.");
    options.choice("--precision", settings_.precision, precision_choices(),
                   "ieee is ordinary arithmetic in the inputs' type, and full is any method that is as accurate. tf32 "
                   "and fp16 let a GPU round the inputs to 11 bits, and bf16 to 8.");
  }

  [[nodiscard]] std::unique_ptr<Problem> infer(const Request& request) const override {
    auto problem = std::make_unique<MatmulProblem>(request, settings_);
    const bool along_rows_of_a = settings_.transpose_a || request.inputs[0].rank() == 1;
    const bool along_rows_of_b = !settings_.transpose_b || request.inputs[1].rank() == 1;
    if (along_rows_of_a && along_rows_of_b) require_common_rows(request);
    if (!along_rows_of_a && !along_rows_of_b) require_common_order(request, true);
    if (SparseResultProblem::suits(request)) return with_both_sparse(request, *problem);
    for (const size_t i : {0, 1}) {
      if (request.inputs[i].sparse() && request.inputs[1 - i].rank() <= 2)
        return with_sparse_operand(*problem, i, request.inputs[i].stored());
    }
    return problem;
  }

 private:
  MatmulSettings settings_;
};

}  // namespace

MatmulProblem::MatmulProblem(const Request& request, const MatmulSettings& settings) : settings_(settings) {
  const auto [transpose_a, transpose_b, precision, whole_result] = settings;
  const Spec& a = request.inputs[0];
  const Spec& b = request.inputs[1];
  const std::string operands = request.describe_input(0) + " and " + request.describe_input(1);
  if (a.rank() == 0 || b.rank() == 0) refuse("{}, but both need at least one axis.", operands);
  const Matrix left = matrix_of(a.shape, transpose_a, true);
  const Matrix right = matrix_of(b.shape, transpose_b, false);
  if (left.columns != right.rows) {
    std::string hint;
    if (b.rank() > 1 && left.columns == right.columns)
      hint = transpose_b ? " Did you mean to leave out --tb?" : " Did you mean --tb?";
    if (a.rank() > 1 && left.rows == right.rows)
      hint = transpose_a ? " Did you mean to leave out --ta?" : " Did you mean --ta?";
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

  const DType dtype = product_type(request, settings);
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
  // A picture times a matrix of colours is that picture in other colours.
  if (a.metadata.dims == "YXC" && b.rank() == 2 && !transpose_a && !is_complex(dtype)) {
    output->metadata.dims = a.metadata.dims;
    output->metadata.levels = a.metadata.levels;
    output->metadata.computed = true;
  }

  if (a.rank() == 2 && b.rank() <= 2 && !transpose_a) output->metadata.row_names = a.metadata.row_names;
  merge_batches();
}

// Trailing batch axes merge for as long as each operand is repeated along all of them or along none.
void MatmulProblem::merge_batches() {
  bool a_moves = true;
  bool b_moves = true;
  for (size_t axis = batch_.size(); axis-- > 0;) {
    if (batch_[axis] == 1) continue;
    if (one_.batches > 1 && (a_moves != (a_batch_[axis] > 1) || b_moves != (b_batch_[axis] > 1))) break;
    a_moves = a_batch_[axis] > 1;
    b_moves = b_batch_[axis] > 1;
    one_.batches *= batch_[axis];
  }
  one_.a.batch_stride = a_moves ? one_.m * one_.k : 0;
  one_.b.batch_stride = b_moves ? one_.k * one_.n : 0;
}

DType MatmulProblem::working_type(const Variant& variant) const {
  if (one_.dtype == DType::kInt64) return variant.is(Multiplying::kPlain) ? one_.dtype : DType::kFloat64;
  if (variant.library == Library::kCublasLt && is_double(one_.dtype))
    return floating_type(is_complex(one_.dtype), false);
  return one_.dtype == DType::kFloat16 && variant.library != Library::kCublasLt ? DType::kFloat32 : one_.dtype;
}

std::string MatmulProblem::refusal(const Variant& variant) const {
  if (variant.library == Library::kCusparse || variant.is(Multiplying::kBalanced))
    return "it takes a sparse operand with a matrix or a vector";
  if (variant.library == Library::kCublasLt && !settings_.reduced() && one_.dtype != DType::kFloat16)
    return "it takes float16, or a --precision of tf32, fp16 or bf16";
  if (variant.library != Library::kCublasLt && variant.on_gpu() && settings_.reduced())
    return "only cuBLASLt has that --precision";
  if (splits(variant) && settings_.precision == Precision::kIeee) return "its arithmetic is not --precision ieee";
  if (splits(variant) && is_double(working_type(variant))) return "it takes single precision";
  const bool counts_in_32_bits =
      variant.library != Library::kNone || variant.is(Multiplying::kRegisterTiled) || splits(variant);
  const Index longest = std::max({one_.m, one_.n, one_.k, variant.library == Library::kCublasLt ? one_.batches : 0});
  return counts_in_32_bits && longest > INT32_MAX / (splits(variant) ? 2 : 1) ? "an extent is too long" : "";
}

Cost MatmulProblem::cost(const Variant& variant) const {
  const auto outputs = static_cast<double>(output->stored());
  Cost cost{.bytes = footprint(),
            .flops = (is_complex(one_.dtype) ? 8 : 2) * outputs * static_cast<double>(one_.k),
            .counted = true,
            .in_double = one_.dtype == DType::kInt64};
  if (const DType working = working_type(variant); working != one_.dtype)
    cost.scratch = (inputs[0].stored() + inputs[1].stored() + output->stored()) * size_of(working);
  if (variant.library == Library::kCublasLt) cost.scratch += 2 * (inputs[0].stored() + inputs[1].stored());
  if (variant.library == Library::kOpenBlas) cost.scratch += openblas_scratch(one_);
  if (splits(variant) && output->stored() > 0) {
    const SplitProduct split(one_);
    const auto calls = static_cast<double>(element_count(batch_)) / static_cast<double>(one_.batches);
    cost.scratch += split.a.bytes(kThirds) + split.b.bytes(kThirds);
    cost.delay = calls * split_delay(split, one_.batches, cost.flops / calls);
  }
  return cost;
}

std::vector<Product> MatmulProblem::products(Product product, const Run& run) const {
  const Shape strides = strides_of(batch_);
  const auto first_matrix = [&](const Shape& operand, Index batch) {
    Index matrix = 0;
    for (size_t axis = 0; axis < operand.size(); ++axis) {
      matrix = matrix * operand[axis] + batch / strides[axis] % operand[axis];
    }
    return matrix * size_of(product.dtype);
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

std::vector<size_t> MatmulProblem::tile_axes() const {
  std::vector<size_t> axes;
  for (size_t axis = 0; axis < output->rank(); ++axis) axes.push_back(axis);
  return axes;
}

// A box of C needs the same rows of A and columns of B, in full.
Tile MatmulProblem::tile(const Box& box) const {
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
  const Request request{{{one_.dtype, boxes[0].extent}, {one_.dtype, boxes[1].extent}}, {"A", "B"}, one_.dtype};
  MatmulSettings own = settings_;
  own.whole_result = settings_.whole_result.value_or(output->stored());
  return {std::make_unique<MatmulProblem>(request, own), boxes, Shape()};
}

Declaration declare_matmul() {
  return {
      .name = "matmul",
      .summary = "Multiply matrices, vectors or stacks of matrices, as NumPy's A @ B does.",
      .inputs = {"A", "B"},
      .variants =
          {Variant{"single-block", Backend::kKernel, "one block of threads does everything", 0.0003}.by(
               Multiplying::kSingleBlock),
           Variant{"naive", Backend::kKernel, "one dot product per thread", 0.06}.by(Multiplying::kPlain),
           Variant{"tiled", Backend::kKernel, "tiles in shared memory", 0.13}.by(Multiplying::kTiled),
           Variant{"register-tiled", Backend::kKernel, "a square of results per thread, in registers", 0.65}.by(
               Multiplying::kRegisterTiled),
           Variant{"tensor-mma", Backend::kKernel, "float32 as pairs of float16 on tensor cores, from Ampere on", 0.6,
                   Library::kNone, "cublas,register-tiled"}
               .by(Multiplying::kTensorMma),
           Variant{"tensor", Backend::kKernel, "the same in the card's best form: wgmma and bulk copies on Hopper", 3.9,
                   Library::kNone, "cublas,register-tiled"}
               .by(Multiplying::kTensor),
           {"cublas", Backend::kLibrary, "cuBLAS", 0.85, Library::kCublas},
           {"cublaslt", Backend::kLibrary, "cuBLASLt, for float16 and a reduced --precision", 8, Library::kCublasLt},
           Variant{"balanced", Backend::kKernel, "a sparse matrix times a vector, in runs of equally many entries", 0.9}
               .by(Multiplying::kBalanced),
           {"cusparse", Backend::kLibrary, "cuSPARSE, for a sparse operand", 0.5, Library::kCusparse},
           Variant{"direct", Backend::kCpu, "plain loops, for small or sparse matrices and huge integers", 0.03}.by(
               Multiplying::kPlain),
           {"openblas", Backend::kCpu, "OpenBLAS, a tile per thread", 0.55, Library::kOpenBlas}},
      .examples = {"matmul data/a.npy data/b.npy -o c.npy", "matmul data/a.npy data/a.npy --ta --verify -o gram.csv"},
      .bench = {{64, 256, 1024, 2048}, {"normal --shape {n}x{n}", "normal --shape {n}x{n} --seed 1"}},
      .hints = {.quiet = true},
      .make = make_operation<Matmul>,
  };
}

}  // namespace gpukit
