#include "lib/core/array.hpp"

#include "kernels/cast/convert.hpp"

namespace gpukit {

Complex<double> Array::at(Index index) const {
  return visit(spec.dtype, [&]<class T>(T) { return convert<Complex<double>>(data<T>()[index]); });
}

}  // namespace gpukit
