#pragma once

#include "lib/device/workspace.hpp"

namespace gpukit::cuda {

enum class FftKind : std::uint8_t { kComplex, kFromReal, kToReal };

struct FftLayout {
  FftKind kind = FftKind::kComplex;
  bool double_precision = false;
  Shape lengths;  // one to three
  Index batch = 1;
  Index stride = 1;    // between elements, and...
  Index distance = 0;  // ...between transforms; complex only. 0 packs them.
};

// A cuFFT plan, with its scratch taken from the workspace. Unscaled. kToReal overwrites its input.
class FftPlan {
 public:
  FftPlan(const FftLayout& layout, const Workspace& workspace);

  void execute(const void* in, void* out, bool inverse, Stream& stream) const;

 private:
  Buffer scratch_;
  std::shared_ptr<int> plan_;
};

}  // namespace gpukit::cuda
