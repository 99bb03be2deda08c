// A libFuzzer target: any text must be refused with an Error, or be a view whose centre survives being stored.
#include "lib/ops/mandelbrot/location.hpp"

#include "lib/core/error.hpp"

namespace gpukit {
namespace {

void try_text(const std::string& text) {
  const Location location = parse_location(text).settings;
  const Point centre = parse_point(location[0].second);
  widen(centre[0].exact(256), centre[1].exact(256));
  parse_zoom(location[1].second);
  if (parse_location(location_text({location[0], location[1]})).settings[0] != location[0]) std::abort();
}

}  // namespace
}  // namespace gpukit

// NOLINTNEXTLINE(readability-identifier-naming): the name is libFuzzer's
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, size_t size) {
  try {
    gpukit::try_text({reinterpret_cast<const char*>(data), size});
  } catch (const gpukit::Error&) {
    return 0;
  }
  return 0;
}
