#include "lib/cuda/codec/codec.hpp"

#if __has_include(<nvjpeg.h>)
#include "lib/cuda/codec/hardware_decoder.hpp"

namespace gpukit::cuda {
namespace {

using namespace nvjpeg;

// For cards without hardware decoders. It serves one caller at a time, whose core finds the blocks in the stream.
// Ordinary kernels do the rest.
class HybridDecoder {
 public:
  explicit HybridDecoder(nvjpegHandle_t handle) : handle_(handle) {
    usable_ = make(pinned_, NVJPEG(nvjpegBufferPinnedDestroy),
                   [&](auto* made) { return NVJPEG(nvjpegBufferPinnedCreate)(handle, nullptr, made); }) &&
              make(memory_, NVJPEG(nvjpegBufferDeviceDestroy),
                   [&](auto* made) { return NVJPEG(nvjpegBufferDeviceCreate)(handle, nullptr, made); }) &&
              make(parsed_, NVJPEG(nvjpegJpegStreamDestroy),
                   [&](auto* made) { return NVJPEG(nvjpegJpegStreamCreate)(handle, made); }) &&
              make(settings_, NVJPEG(nvjpegDecodeParamsDestroy),
                   [&](auto* made) { return NVJPEG(nvjpegDecodeParamsCreate)(handle, made); }) &&
              make(decoder_, NVJPEG(nvjpegDecoderDestroy),
                   [&](auto* made) { return NVJPEG(nvjpegDecoderCreate)(handle, NVJPEG_BACKEND_GPU_HYBRID, made); }) &&
              make(state_, NVJPEG(nvjpegJpegStateDestroy),
                   [&](auto* made) { return NVJPEG(nvjpegDecoderStateCreate)(handle, decoder_.get(), made); }) &&
              succeeded(NVJPEG(nvjpegStateAttachPinnedBuffer)(state_.get(), pinned_.get())) &&
              succeeded(NVJPEG(nvjpegStateAttachDeviceBuffer)(state_.get(), memory_.get()));
  }

  bool decode(std::string_view bytes, Array& picture, Stream& stream) {
    nvjpegImage_t image = image_of(picture);
    const auto* const data = reinterpret_cast<const unsigned char*>(bytes.data());
    const bool decoded =
        usable_ && succeeded(NVJPEG(nvjpegDecodeParamsSetOutputFormat)(settings_.get(), format_of(picture))) &&
        succeeded(NVJPEG(nvjpegJpegStreamParse)(handle_, data, bytes.size(), 0, 0, parsed_.get())) &&
        succeeded(
            NVJPEG(nvjpegDecodeJpegHost)(handle_, decoder_.get(), state_.get(), settings_.get(), parsed_.get())) &&
        succeeded(NVJPEG(nvjpegDecodeJpegTransferToDevice)(handle_, decoder_.get(), state_.get(), parsed_.get(),
                                                           stream.handle())) &&
        succeeded(NVJPEG(nvjpegDecodeJpegDevice)(handle_, decoder_.get(), state_.get(), &image, stream.handle()));
    stream.synchronize();
    return decoded;
  }

 private:
  nvjpegHandle_t handle_;
  bool usable_;
  Owned<nvjpegBufferPinned_t> pinned_;
  Owned<nvjpegBufferDevice_t> memory_;
  Owned<nvjpegJpegStream_t> parsed_;
  Owned<nvjpegDecodeParams_t> settings_;
  Owned<nvjpegJpegDecoder_t> decoder_;
  Owned<nvjpegJpegState_t> state_;
};

// It needs under a millisecond but 14 bytes a pixel, so all callers share one.
class Encoder {
 public:
  std::optional<std::string> encode(nvjpegHandle_t handle, const Array& picture, int quality, Stream& stream) {
    const std::scoped_lock lock(mutex_);
    const StreamHandle queue = stream.handle();
    if (!usable_) usable_ = start(handle, queue);
    const bool grey = picture.shape()[2] == 1;
    const nvjpegImage_t image = image_of(picture);
    const auto height = static_cast<int>(picture.shape()[0]);
    const auto width = static_cast<int>(picture.shape()[1]);
    size_t length = 0;
    const auto retrieve = [&](char* bytes) {
      return succeeded(NVJPEG(nvjpegEncodeRetrieveBitstream)(handle, state_.get(),
                                                             reinterpret_cast<unsigned char*>(bytes), &length, queue));
    };
    bool done = *usable_ && succeeded(NVJPEG(nvjpegEncoderParamsSetQuality)(settings_.get(), quality, queue)) &&
                succeeded(NVJPEG(nvjpegEncoderParamsSetSamplingFactors)(
                    settings_.get(), grey ? NVJPEG_CSS_GRAY : NVJPEG_CSS_420, queue)) &&
                succeeded(grey ? NVJPEG(nvjpegEncodeYUV)(handle, state_.get(), settings_.get(), &image, NVJPEG_CSS_GRAY,
                                                         width, height, queue)
                               : NVJPEG(nvjpegEncodeImage)(handle, state_.get(), settings_.get(), &image,
                                                           NVJPEG_INPUT_RGBI, width, height, queue));
    stream.synchronize();
    done = done && retrieve(nullptr);
    std::string bytes(done ? length : 0, '\0');
    done = done && retrieve(bytes.data());
    stream.synchronize();
    return done ? std::optional(std::move(bytes)) : std::nullopt;
  }

 private:
  bool start(nvjpegHandle_t handle, StreamHandle queue) {
    return make(state_, NVJPEG(nvjpegEncoderStateDestroy),
                [&](auto* made) { return NVJPEG(nvjpegEncoderStateCreate)(handle, made, queue); }) &&
           make(settings_, NVJPEG(nvjpegEncoderParamsDestroy),
                [&](auto* made) { return NVJPEG(nvjpegEncoderParamsCreate)(handle, made, queue); });
  }

  std::mutex mutex_;
  std::optional<bool> usable_;
  Owned<nvjpegEncoderState_t> state_;
  Owned<nvjpegEncoderParams_t> settings_;
};

}  // namespace

struct JpegEngines::State {
  // Null if it cannot be made. Like all the library's objects, it belongs to the device that is current then.
  nvjpegHandle_t ordinary_handle(Stream& stream) {
    stream.handle();
    std::call_once(tried, [this] { make_handle(handle, NVJPEG_BACKEND_DEFAULT); });
    return handle.get();
  }

  std::once_flag tried;
  Owned<nvjpegHandle_t> handle;
  HardwareDecoder hardware;
  ObjectPool<HybridDecoder> hybrids{[this] { return std::make_unique<HybridDecoder>(handle.get()); }};
  Encoder encoder;
};

bool JpegEngines::decode(std::string_view bytes, Array& picture, Stream& stream) {
  if (state_->hardware.decode(bytes, picture, stream)) return true;
  return state_->ordinary_handle(stream) != nullptr && state_->hybrids.lease()->decode(bytes, picture, stream);
}

std::optional<std::string> JpegEngines::encode(const Array& picture, int quality, Stream& stream) {
  nvjpegHandle_t handle = state_->ordinary_handle(stream);
  return handle != nullptr ? state_->encoder.encode(handle, picture, quality, stream) : std::nullopt;
}

void JpegEngines::trim() { state_->hybrids.clear(); }

#else

namespace gpukit::cuda {

struct JpegEngines::State {};

bool JpegEngines::decode(std::string_view /*bytes*/, Array& /*picture*/, Stream& /*stream*/) { return false; }
std::optional<std::string> JpegEngines::encode(const Array& /*picture*/, int /*quality*/, Stream& /*stream*/) {
  return {};
}
void JpegEngines::trim() {}

#endif

JpegEngines::JpegEngines() : state_(std::make_unique<State>()) {}
JpegEngines::~JpegEngines() = default;

}  // namespace gpukit::cuda
