#include "lib/ops/eval/sparse.hpp"

#include <cstring>

#include "lib/arrays/sparse_algebra.hpp"
#include "lib/model/sparse_problem.hpp"

namespace gpukit {
namespace {

// What a part of the formula comes to where the matrices are 0. Empty if that is not plain to see, or might overflow.
std::optional<std::complex<double>> value_at_zero(const expr::Syntax& part, const expr::Scope& scope) {
  using Kind = expr::Syntax::Kind;
  std::vector<std::complex<double>> x;
  for (const expr::Syntax& child : part.children) {
    const auto value = value_at_zero(child, scope);
    if (!value || !child.label.empty()) return std::nullopt;
    x.push_back(*value);
  }
  std::optional<std::complex<double>> value;
  if (part.kind == Kind::kNumber) value = expr::as_complex(part.number);
  if (part.kind == Kind::kName) {
    for (const auto& [name, number] : scope.numbers) value = name == part.name ? expr::as_complex(number) : value;
    for (const auto& [name, spec] : scope.arrays) value = name == part.name ? 0.0 : value;
  }
  if (part.kind == Kind::kCall && x.size() == 1) {
    if (part.name == "negative") value = -x[0];
    if (part.name == "positive") value = x[0];
  }
  if (part.kind == Kind::kCall && x.size() == 2) {
    if (part.name == "add") value = x[0] + x[1];
    if (part.name == "subtract") value = x[0] - x[1];
    if (part.name == "multiply") value = x[0] * x[1];
    if (part.name == "divide") value = x[0] / x[1];
    if (part.name == "power" && x[0] != 0.0) value = std::pow(x[0], x[1]);
  }
  return value && std::isfinite(std::abs(*value)) ? value : std::nullopt;
}

class SparseEvalProblem final : public SparseResultProblem {
 public:
  SparseEvalProblem(const Formula& formula, expr::Scope scope, const Request& request, const Problem& dense)
      : SparseResultProblem(request, dense), formula_(formula), scope_(std::move(scope)) {}

  [[nodiscard]] Check check(Inputs originals, const Array& result, const Workers& workers) const override {
    const Index count = result.spec.stored();
    std::vector<std::vector<std::byte>> values;
    std::vector<Array> vectors;
    for (const Array* const matrix : originals) {
      const Index size = size_of(matrix->dtype());
      values.emplace_back(count * size);
      for (Index row = 0; row < matrix->shape()[0]; ++row) {
        for (Index k = matrix->csr->offsets()[row]; k < matrix->csr->offsets()[row + 1]; ++k) {
          const Index at = find_entry(result, row, matrix->csr->columns()[k]);
          if (at < 0) return {HUGE_VAL, 1};
          std::memcpy(&values.back()[at * size], matrix->data() + k * size, size);
        }
      }
      vectors.push_back(borrowed({matrix->dtype(), {count}}, nullptr, values.back().data()));
    }
    const Array got = borrowed({result.dtype(), {count}}, nullptr, result.data());
    return {error_of(program_for(count), addresses_of(vectors), got, workers), 1};
  }

 private:
  static std::vector<const Array*> addresses_of(const std::vector<Array>& arrays) {
    std::vector<const Array*> addresses(arrays.size());
    std::ranges::transform(arrays, addresses.begin(), [](const Array& array) { return &array; });
    return addresses;
  }

  // The formula on vectors of that length.
  [[nodiscard]] expr::Program program_for(Index count) const {
    expr::Scope scope = scope_;
    scope.domain = {count};
    for (auto& [name, spec] : scope.arrays) spec = {spec.dtype, {count}};
    return expr::make_program(formula_.expression(), scope, scope.domain);
  }

  // One more element, at which all inputs are 0, shows what the formula gives away from the entries.
  [[nodiscard]] Array compute(const Run& run) const override {
    const Workspace& host = run.workspace;
    Array result = merged_pattern(run.inputs, output->dtype, host);
    const Index count = result.spec.stored();
    std::vector<Array> vectors;
    for (const Array* const matrix : run.inputs) {
      Array& vector = vectors.emplace_back(host.allocate({matrix->dtype(), {count + 1}}));
      host.zero(vector.data(), vector.spec.bytes());
      spread_entries(*matrix, *result.csr, vector.data(), host.workers);
    }
    const expr::Program program = program_for(count + 1);
    Array values = host.allocate({output->dtype, {count + 1}});
    const std::vector<const Array*> addresses = addresses_of(vectors);
    prepare_evaluation(program, formula_.store(), host)({addresses, run.names, values, host, run.result},
                                                        values.data());
    if (magnitude(values.at(count)) != 0)
      refuse(
          "a number overflows {}, so the result is not sparse. Convert the matrices first, with: convert --dtype "
          "float64",
          name_of(output->dtype));
    result.buffer = std::move(values.buffer);
    return result;
  }

  const Formula& formula_;
  expr::Scope scope_;
};

}  // namespace

std::unique_ptr<Problem> evaluate_on_entries(const Formula& formula, const expr::Scope& scope, const Request& request,
                                             const Problem& dense) {
  const auto is_whole = [&](const Spec& input) { return input.shape == dense.output.value().shape; };
  if (!SparseResultProblem::suits(request) || !std::ranges::all_of(request.inputs, is_whole) ||
      value_at_zero(formula.expression().root(), scope) != std::complex<double>())
    return nullptr;
  return std::make_unique<SparseEvalProblem>(formula, scope, request, dense);
}

}  // namespace gpukit
