// Private to lib/cuda.
#pragma once

#include "lib/device/codec.hpp"

namespace gpukit::cuda {

// For one device. Touches nothing until its first use.
std::unique_ptr<Codec> make_codec();

// nvJPEG. Both calls give up, without an error, where the library or the hardware is missing or refuses.
class JpegEngines {
 public:
  JpegEngines();
  ~JpegEngines();

  bool decode(std::string_view bytes, Array& picture, Stream& stream);
  std::optional<std::string> encode(const Array& picture, int quality, Stream& stream);
  void trim();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace gpukit::cuda
