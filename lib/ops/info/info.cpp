#include "lib/core/statistics.hpp"
#include "lib/ops/catalogue.hpp"

namespace gpukit {
namespace {

Facts facts_of(const Array& array, const Workers& workers) {
  const Statistics s = statistics_of(array, workers);
  const auto if_any = [&](double value) { return s.finite > 0 ? Fact(value) : Fact(); };
  return {{"shape", array.shape()},
          {"dtype", std::string(name_of(array.dtype()))},
          {"sparse", array.spec.sparse()},
          {"stored", array.spec.stored()},
          {"min", if_any(s.lowest)},
          {"max", if_any(s.highest)},
          {"mean", if_any(s.mean)},
          {"std", if_any(std::sqrt(s.squares / static_cast<double>(s.finite)))},
          {"nan", s.nans},
          {"inf", s.infinities}};
}

class InfoProblem final : public Problem {
 public:
  explicit InfoProblem(const Spec& input) { inputs = {input}; }

  [[nodiscard]] Step prepare(const Variant& /*variant*/, const Workspace& /*workspace*/) const override {
    return [](const Run& run) { run.result = facts_of(run.input(), run.workspace.workers); };
  }
};

class Info final : public Operation {
 public:
  [[nodiscard]] std::unique_ptr<Problem> infer(const Request& request) const override {
    return std::make_unique<InfoProblem>(request.inputs[0]);
  }
};

}  // namespace

Declaration declare_info() {
  return {
      .name = "info",
      .summary = "Show an array's shape, type and the statistics of its finite values (of magnitudes, if complex).",
      .inputs = {"A"},
      .variants = {{"host", Backend::kCpu, "on the CPU"}},
      .examples = {"info data/scene.png", "sobel data/scene.png then info --json"},
      .plain = true,
      .reports_only = true,
      .make = make_operation<Info>,
  };
}

}  // namespace gpukit
