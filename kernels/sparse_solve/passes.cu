#include "kernels/sparse_solve/gmres_passes.hpp"
#include "kernels/sparse_solve/krylov_passes.hpp"
#include "kernels/sparse_solve/minres_passes.hpp"
#include "kernels/sparse_solve/passes.cuh"
#include "kernels/sparse_solve/system_passes.hpp"

namespace gpukit {

GPUKIT_PASS(LongestRow)
GPUKIT_PASS(RowScales)
GPUKIT_PASS(MeetIdentityRows)
GPUKIT_PASS(Survey)
GPUKIT_PASS(InvertDiagonal)
GPUKIT_PASS(Weigh)
GPUKIT_PASS(Rescale)
GPUKIT_PASS(Largest)
GPUKIT_PRODUCT(Residual)
GPUKIT_PASS(Expand)
GPUKIT_PRODUCT(Nothing)
GPUKIT_PRODUCT(StepLength)
GPUKIT_PASS(CgStart)
GPUKIT_PASS(CgResidual)
GPUKIT_PASS(CgDirection)
GPUKIT_PASS(CgProjection)
GPUKIT_PASS(CgTurn)
GPUKIT_PASS(CgStep)
GPUKIT_PASS(BicgStart)
GPUKIT_PASS(BicgHalfStep)
GPUKIT_PRODUCT(BicgOmega)
GPUKIT_PASS(BicgUpdate)
GPUKIT_PASS(BicgDirection)
GPUKIT_PRODUCT(MinresDiagonal)
GPUKIT_PASS(MinresNext)
GPUKIT_PASS(MinresNorm)
GPUKIT_PASS(MinresUpdate)
GPUKIT_PASS(GmresNormalise)
GPUKIT_PRODUCT(GmresOrthogonalise)
GPUKIT_PASS(GmresTurn)
GPUKIT_PASS(GmresCombine)

}  // namespace gpukit
