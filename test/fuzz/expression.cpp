// A libFuzzer target: any text must be refused with an Error, or be typed, emitted and evaluated without a fault.
#include "lib/core/error.hpp"
#include "lib/expr/emit.hpp"
#include "lib/expr/evaluate.hpp"
#include "lib/expr/typing.hpp"

namespace gpukit::expr {
namespace {

constexpr Index kMostElements = 1 << 14;

Scope make_scope() {
  Scope scope{{{"a", {DType::kFloat32, {3, 4}}},
               {"b", {DType::kUint8, {4}}},
               {"c", {DType::kComplex128, {2, 3, 1}}},
               {"h", {DType::kFloat16, {3, 1}}},
               {"u", {DType::kUint64, {}}},
               {"m", {DType::kBool, {0, 4}}},
               {"p", {DType::kFloat64, {4, 4}}}},
              {{"k", Index{3}}, {"z", std::complex<double>(1, 2)}},
              {3, 4}};
  scope.arrays.back().second.metadata.origin.record = {
      "", 0, {{"x", 'f', 4}, {"v[0]", 'i', 2}, {"v[1]", 'i', 2}, {"in.w", 'b', 1}}};
  return scope;
}

void try_text(const std::string& text) {
  static const Scope kScope = make_scope();
  static ThreadPool threads;
  const std::atomic<bool> cancelled = false;
  const Program program = make_program(Expression(text), kScope, std::nullopt);
  emit(program);
  std::vector<std::vector<std::byte>> memory;
  Buffers buffers;
  const auto add = [&](const Spec& spec) {
    return buffers.emplace_back(memory.emplace_back(spec.bytes(), std::byte{0x41}).data());
  };
  for (const auto& [name, spec] : kScope.arrays) add(spec);
  for (const Pass& pass : program.passes) {
    if (std::max(pass.elements().stored(), pass.result().stored()) > kMostElements) return;
    add(pass.sorts() ? pass.elements() : pass.result());
    if (pass.result().stored() > 0) evaluate(pass, buffers, memory.back().data(), {threads, 1, cancelled});
    if (!pass.sorts()) continue;
    buffers.pop_back();
    add(pass.result());
  }
}

}  // namespace
}  // namespace gpukit::expr

// NOLINTNEXTLINE(readability-identifier-naming): the name is libFuzzer's
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, size_t size) {
  try {
    gpukit::expr::try_text({reinterpret_cast<const char*>(data), size});
  } catch (const gpukit::Error&) {
    return 0;
  }
  return 0;
}
