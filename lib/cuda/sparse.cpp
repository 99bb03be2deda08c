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

class Plan {
 public:
  Plan(const Array& matrix, const Workspace& workspace)
      : workspace_(workspace),
        rows_(matrix.shape()[0]),
        type_(is_complex(matrix.dtype()) ? CUDA_C_64F : CUDA_R_64F),
        offsets_(workspace.scratch<std::int32_t>(rows_ + 1)),
        clipped_(workspace.scratch<unsigned long long>(1)) {
    // cuSPARSE wants offsets of the columns' type.
    workspace.stream->cast({matrix.csr->offsets(), DType::kInt64, offsets_.get(), DType::kInt32, rows_ + 1},
                           clipped_.get());
    cusparseConstSpMatDescr_t description = nullptr;
    require(GPUKIT_FUNCTION(library(), cusparseCreateConstCsr)(
        &description, rows_, rows_, matrix.spec.stored(), offsets_.get(), matrix.csr->columns(), matrix.data(),
        CUSPARSE_INDEX_32I, CUSPARSE_INDEX_32I, CUSPARSE_INDEX_BASE_ZERO, type_));
    matrix_ = {description, GPUKIT_FUNCTION(library(), cusparseDestroySpMat)};
  }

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
  std::shared_ptr<std::int32_t> offsets_;
  std::shared_ptr<unsigned long long> clipped_;
  Buffer scratch_;
  std::shared_ptr<const cusparseSpMatDescr> matrix_;
};

}  // namespace

void start_sparse(Stream& stream) { handle_of(stream); }

SparseProduct plan_sparse_product(const Array& matrix, const Workspace& workspace) {
  return [plan = std::make_shared<Plan>(matrix, workspace)](const void* x, void* y) { plan->multiply(x, y); };
}

}  // namespace gpukit::cuda
