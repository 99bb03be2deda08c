// The engine converts types and the sinks convert formats, so only a change of colours is left to do here.
#include "lib/image/recolouring.hpp"
#include "lib/model/forwarding.hpp"
#include "lib/model/operation.hpp"

namespace gpukit {
namespace {

class Convert final : public Operation {
 public:
  void declare(Options& options) override {
    options.flag("--dense", dense_,
                 "Expand a sparse matrix. Array formats other than .mtx and .npz always do. Without this, a picture "
                 "shows only where the entries are.");
    recolouring_.declare(options);
  }

  [[nodiscard]] std::unique_ptr<Problem> infer(const Request& request) const override {
    if (recolouring_.changes(request)) return recolouring_.problem_for(request);
    Spec spec = request.inputs[0];
    if (dense_) spec.nonzeros.reset();
    return forwarding(spec);
  }

 private:
  bool dense_ = false;
  Recolouring recolouring_;
};

}  // namespace

Declaration declare_convert() {
  return {
      .name = "convert",
      .summary = "Change a file's format, element type or colours.",
      .inputs = {"A"},
      .variants = {{"host", Backend::kCpu, "on the CPU"}},
      .examples = {"convert data/a.npy -o a.csv", "convert data/a.npy --colormap viridis --range 1%,99% -o a.png"},
      .plain = true,
      .keeps_looks = true,
      .make = make_operation<Convert>,
  };
}

}  // namespace gpukit
