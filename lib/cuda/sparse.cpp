#include "lib/cuda/sparse.hpp"

#include <cusparse.h>

#include "lib/core/error.hpp"
#include "lib/cuda/stream.hpp"

namespace gpukit::cuda {
namespace {

// The algorithm that gives the same bits on every run.
constexpr cusparseSpMVAlg_t kAlgorithm = CUSPARSE_SPMV_CSR_ALG2;
constexpr Complex<double> kOne{1, 0};  // read as a double, these are 1 and 0 too
constexpr Complex<double> kZero{0, 0};

const SharedLibrary& library() { return open_library(Library::kCusparse); }

void require(cusparseStatus_t status) {
  if (status == CUSPARSE_STATUS_SUCCESS) return;
  fail(status == CUSPARSE_STATUS_ALLOC_FAILED ? ErrorKind::kMemory : ErrorKind::kDevice,
       "cuSPARSE failed: {}. Try another --backend.", GPUKIT_FUNCTION(library(), cusparseGetErrorString)(status));
}

cusparseHandle_t handle_of(Stream& stream) {
  return CudaStream::library_handle<cusparseHandle_t>(stream, Library::kCusparse, [](cudaStream_t native) {
    cusparseHandle_t handle = nullptr;
    require(GPUKIT_FUNCTION(library(), cusparseCreate)(&handle));
    const std::shared_ptr<cusparseContext> owner(handle, GPUKIT_FUNCTION(library(), cusparseDestroy));
    require(GPUKIT_FUNCTION(library(), cusparseSetStream)(handle, native));
    return owner;
  });
}

cudaDataType type_of(DType dtype) {
  if (is_complex(dtype)) return is_double(dtype) ? CUDA_C_64F : CUDA_C_32F;
  return is_double(dtype) ? CUDA_R_64F : CUDA_R_32F;
}

std::shared_ptr<const cusparseSpMatDescr> describe_matrix(const Array& matrix, const Workspace& workspace) {
  // cuSPARSE wants offsets of the columns' type.
  const Index rows = matrix.shape()[0];
  const auto offsets = workspace.scratch<std::int32_t>(rows + 1);
  const auto clipped = workspace.scratch<unsigned long long>(1);
  workspace.stream->cast({matrix.csr->offsets(), DType::kInt64, offsets.get(), DType::kInt32, rows + 1}, clipped.get());
  cusparseConstSpMatDescr_t description = nullptr;
  require(GPUKIT_FUNCTION(library(), cusparseCreateConstCsr)(
      &description, rows, matrix.shape()[1], matrix.spec.stored(), offsets.get(), matrix.csr->columns(), matrix.data(),
      CUSPARSE_INDEX_32I, CUSPARSE_INDEX_32I, CUSPARSE_INDEX_BASE_ZERO, type_of(matrix.dtype())));
  return {description, [offsets, clipped, destroy = GPUKIT_FUNCTION(library(), cusparseDestroySpMat)](auto* owned) {
            destroy(owned);
          }};
}

class Plan {
 public:
  Plan(const Array& matrix, const Workspace& workspace)
      : workspace_(workspace),
        rows_(matrix.shape()[0]),
        type_(type_of(matrix.dtype())),
        matrix_(describe_matrix(matrix, workspace)) {}

  void multiply(const void* x, void* y) {
    static const auto kMultiply = GPUKIT_FUNCTION(library(), cusparseSpMV);
    cusparseHandle_t handle = handle_of(*workspace_.stream);
    const auto from = describe_vector(const_cast<void*>(x));
    const auto to = describe_vector(y);
    if (!scratch_) {
      size_t bytes = 0;
      require(GPUKIT_FUNCTION(library(), cusparseSpMV_bufferSize)(handle, CUSPARSE_OPERATION_NON_TRANSPOSE, &kOne,
                                                                  matrix_.get(), from.get(), &kZero, to.get(), type_,
                                                                  kAlgorithm, &bytes));
      scratch_ = workspace_.allocate_bytes(static_cast<Index>(bytes));
    }
    require(kMultiply(handle, CUSPARSE_OPERATION_NON_TRANSPOSE, &kOne, matrix_.get(), from.get(), &kZero, to.get(),
                      type_, kAlgorithm, scratch_.get()));
  }

 private:
  std::shared_ptr<cusparseDnVecDescr> describe_vector(void* values) const {
    static const auto kCreate = GPUKIT_FUNCTION(library(), cusparseCreateDnVec);
    static const auto kDestroy = GPUKIT_FUNCTION(library(), cusparseDestroyDnVec);
    cusparseDnVecDescr_t description = nullptr;
    require(kCreate(&description, rows_, values, type_));
    return {description, kDestroy};
  }

  Workspace workspace_;
  Index rows_;
  cudaDataType type_;
  Buffer scratch_;
  std::shared_ptr<const cusparseSpMatDescr> matrix_;
};

}  // namespace

void start_sparse(Stream& stream) { handle_of(stream); }

SparseProduct plan_sparse_product(const Array& matrix, const Workspace& workspace) {
  return [plan = std::make_shared<Plan>(matrix, workspace)](const void* x, void* y) { plan->multiply(x, y); };
}

void multiply_sparse(const Array& a, const void* b, Index n, bool b_transposed, void* c, bool c_transposed,
                     const Workspace& workspace) {
  const cudaDataType type = type_of(a.dtype());
  const auto describe_dense = [&](const void* values, Index rows, bool by_columns) {
    cusparseDnMatDescr_t description = nullptr;
    require(GPUKIT_FUNCTION(library(), cusparseCreateDnMat)(&description, rows, n, by_columns ? rows : n,
                                                            const_cast<void*>(values), type,
                                                            by_columns ? CUSPARSE_ORDER_COL : CUSPARSE_ORDER_ROW));
    return std::shared_ptr<cusparseDnMatDescr>(description, GPUKIT_FUNCTION(library(), cusparseDestroyDnMat));
  };
  const auto left = describe_matrix(a, workspace);
  const auto right = describe_dense(b, a.shape()[1], b_transposed);
  const auto result = describe_dense(c, a.shape()[0], c_transposed);
  const Complex<float> single_one{1, 0};
  const auto call = [&](auto function, auto last) {  // ALG3 is the one that gives the same bits on every run
    require(function(handle_of(*workspace.stream), CUSPARSE_OPERATION_NON_TRANSPOSE, CUSPARSE_OPERATION_NON_TRANSPOSE,
                     is_double(a.dtype()) ? static_cast<const void*>(&kOne) : &single_one, left.get(), right.get(),
                     &kZero, result.get(), type, CUSPARSE_SPMM_CSR_ALG3, last));
  };
  size_t bytes = 0;
  call(GPUKIT_FUNCTION(library(), cusparseSpMM_bufferSize), &bytes);
  const Buffer scratch = workspace.allocate_bytes(static_cast<Index>(bytes));
  workspace.zero(c, a.shape()[0] * n * size_of(a.dtype()));
  call(GPUKIT_FUNCTION(library(), cusparseSpMM_preprocess), scratch.get());
  call(GPUKIT_FUNCTION(library(), cusparseSpMM), scratch.get());
  workspace.stream->synchronize();
}

}  // namespace gpukit::cuda
