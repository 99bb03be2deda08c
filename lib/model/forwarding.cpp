#include "lib/model/forwarding.hpp"

namespace gpukit {
namespace {

class ForwardingProblem final : public Problem {
 public:
  explicit ForwardingProblem(const Spec& spec) {
    inputs = {spec};
    output = spec;
    forwards = true;
  }

  [[nodiscard]] Step prepare(const Variant& /*variant*/, const Workspace& /*workspace*/) const override { return {}; }

  [[nodiscard]] std::vector<size_t> tile_axes() const override {
    return all_axes(output->sparse() ? 0 : shape_of_elements(*output).size());
  }

  [[nodiscard]] Tile tile(const Box& box) const override { return {forwarding({output->dtype, box.extent}), {box}}; }
};

}  // namespace

std::unique_ptr<Problem> forwarding(const Spec& spec) { return std::make_unique<ForwardingProblem>(spec); }

}  // namespace gpukit
