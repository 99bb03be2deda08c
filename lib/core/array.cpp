#include "lib/core/array.hpp"

#include "kernels/cast/convert.hpp"

namespace gpukit {

Complex<double> Array::at(Index index) const {
  return visit(spec.dtype, [&]<class T>(T) { return convert<Complex<double>>(data<T>()[index]); });
}

std::vector<Array> results_in(const Array& array) {
  std::vector<Array> views;
  const auto add = [&](const Spec& spec, Index offset) {
    views.push_back({spec, array.card, Buffer(array.buffer.get() + offset, [](std::byte*) {}), array.csr});
  };
  for (const Part& part : array.spec.metadata.parts) add(spec_of(part), part.offset);
  if (views.empty()) add(array.spec, 0);
  return views;
}

}  // namespace gpukit
