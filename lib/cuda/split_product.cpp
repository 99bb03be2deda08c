#include <algorithm>

#include "kernels/matmul/split/split.hpp"
#include "lib/core/error.hpp"
#include "lib/cuda/products.hpp"
#include "lib/cuda/stream.hpp"

namespace gpukit::cuda {
namespace {

int attribute(cudaDeviceAttr which, const Workspace& workspace) {
  int value = 0;
  require(cudaDeviceGetAttribute(&value, which, workspace.card->device().index()), "being asked about itself");
  return value;
}

[[noreturn]] void decline(std::string_view reason) {
  throw Declined(fmt::format("{}, which calls for plain arithmetic. Use another --variant.", reason));
}

void decline_if_unsafe(const Line& a, const Line& b, Index depth) {
  if (!a.finite() || !b.finite()) decline(fmt::format("{} holds NaN or infinity", a.finite() ? "B" : "A"));

  // A short sum in float32 is nearly or quite exact, as with a permutation. Two halves are not.
  const Index fewest = std::clamp<Index>(depth / 2 + 1, 2, 64);
  if (depth - a.zeros < fewest) decline("a row of A is nearly empty");
  if (depth - b.zeros < fewest) decline("a column of B is nearly empty");

  if (depth - a.minor < fewest) decline("a few values dominate a row of A");
  if (depth - b.minor < fewest) decline("a few values dominate a column of B");

  // A faint value is off by 2^-25 at most, and meets one below 2^15. In each sum, at least `major` terms have both
  // factors above kMinor, and so exceed 2^14. If those are no fewer, the loss is below 2^-24 of |A||B|.
  const Index faint = Index{a.faint} + b.faint;
  const Index major = depth - a.minor - b.minor;
  if (faint > std::max<Index>(major, 0))
    decline(a.faint > b.faint ? "the values in a row of A span too much" : "the values in a column of B span too much");
}

}  // namespace

Multiply plan_split_product(const Product& shape, bool portable, const Workspace& workspace) {
  workspace.stream->handle();  // selects the device
  const int capability = 10 * attribute(cudaDevAttrComputeCapabilityMajor, workspace) +
                         attribute(cudaDevAttrComputeCapabilityMinor, workspace);
  const bool hopper = capability == 90 && !portable;
  if (!hopper && !has_mma_product())
    throw Declined("it needs a card, and a build, for compute capability 8.0 or later. Use another --variant.");
  // Outside the data centre, tensor cores that sum in float32 are at most four times as fast as plain arithmetic.
  if (!portable && capability != 80 && capability != 90 && capability / 10 != 10)
    throw Declined("this card's tensor cores would gain too little. --variant tensor-mma uses them anyway.");

  const SplitProduct sizes(shape);
  const Index lines = 2 + sizes.a.scanned_count() + sizes.b.scanned_count();
  return [hopper, lines, multiprocessors = attribute(cudaDevAttrMultiProcessorCount, workspace),
          a = workspace.scratch<std::byte>(sizes.a.bytes()), b = workspace.scratch<std::byte>(sizes.b.bytes()),
          scanned = workspace.scratch<Line>(lines)](const Product& product, const Workspace& place) {
    SplitProduct split(product);
    split.a.data = a.get();
    split.b.data = b.get();
    split.a.scanned = scanned.get() + 2;
    split.b.scanned = split.a.scanned + split.a.scanned_count();
    place.zero(scanned.get(), lines * Index{sizeof(Line)});
    launch_split(product, split, scanned.get(), place.stream->handle());
    const std::vector<Line> worst = place.fetch(scanned.get(), 2);
    decline_if_unsafe(worst[0], worst[1], split.depth);
    if (!hopper) return launch_mma_product(split, place.stream->handle());
    if (!launch_wgmma_product(split, multiprocessors, place.stream->handle()))
      throw Declined("the driver cannot describe the operands to the copy engine. Use another --variant.");
  };
}

}  // namespace gpukit::cuda
