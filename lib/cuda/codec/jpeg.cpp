// nvJPEG's hardware decoder takes as long for one picture as for one on each of its engines, and each of its states
// takes 0.4 s to start and can stall the others. So there is one state, and whichever caller finds it free decodes for
// all who are waiting. The encoder needs under a millisecond but 14 bytes a pixel, so it too is shared.
#include <algorithm>
#include <condition_variable>
#include <deque>

#include "lib/core/error.hpp"
#include "lib/cuda/codec/codec.hpp"
#include "lib/cuda/stream.hpp"

#if __has_include(<nvjpeg.h>)
#include <nvjpeg.h>

#define NVJPEG(name) GPUKIT_FUNCTION(*library(), name)

namespace gpukit::cuda {
namespace {

// Null if it is not installed.
const SharedLibrary* library() {
  static const std::optional<SharedLibrary> kLibrary = []() -> std::optional<SharedLibrary> {
    try {
      return open_by_name("nvjpeg", NVJPEG_VER_MAJOR);
    } catch (const Declined&) {
      return std::nullopt;
    }
  }();
  return kLibrary ? &*kLibrary : nullptr;
}

template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, std::function<nvjpegStatus_t(Handle)>>;

bool succeeded(nvjpegStatus_t status) {
  if (status != NVJPEG_STATUS_SUCCESS) cudaGetLastError();
  return status == NVJPEG_STATUS_SUCCESS;
}

// `create` takes the address of the new handle.
template <class Handle, class Create>
bool make(Owned<Handle>& owner, nvjpegStatus_t (*destroy)(Handle), const Create& create) {
  Handle handle = nullptr;
  if (succeeded(create(&handle))) owner = {handle, destroy};
  return owner != nullptr;
}

nvjpegImage_t image_of(const Array& picture) {
  return {{const_cast<unsigned char*>(picture.data<unsigned char>())},
          {static_cast<size_t>(picture.spec.bytes() / picture.shape()[0])}};
}

class Decoder {
 public:
  bool decode(std::string_view bytes, Array& picture, Stream& stream) {
    Request own{bytes, image_of(picture), picture.spec.rank() == 2 ? NVJPEG_OUTPUT_Y : NVJPEG_OUTPUT_RGBI};
    std::unique_lock lock(mutex_);
    waiting_.push_back(&own);
    while (true) {
      changed_.wait(lock, [&] { return own.finished || !busy_; });
      if (own.finished) return own.decoded;
      const std::vector<Request*> batch = take_batch();
      busy_ = true;
      lock.unlock();
      const auto release = [&] {
        lock.lock();
        for (Request* request : batch) request->finished = true;
        busy_ = false;
        changed_.notify_all();
      };
      try {
        serve(batch, stream);
      } catch (...) {
        release();
        std::erase(waiting_, &own);
        throw;
      }
      release();
    }
  }

 private:
  struct Request {
    std::string_view bytes;
    nvjpegImage_t image;
    nvjpegOutputFormat_t format;
    bool decoded = false;
    bool finished = false;

    [[nodiscard]] const unsigned char* data() const { return reinterpret_cast<const unsigned char*>(bytes.data()); }
  };

  // The oldest request, and others of its format.
  std::vector<Request*> take_batch() {
    std::vector<Request*> batch;
    std::erase_if(waiting_, [&](Request* request) {
      if (batch.size() == engines_ || (!batch.empty() && request->format != batch[0]->format)) return false;
      batch.push_back(request);
      return true;
    });
    return batch;
  }

  bool start() {
    unsigned engines = 0;
    unsigned cores = 0;
    const bool ready = library() != nullptr &&
                       make(handle_, NVJPEG(nvjpegDestroy),
                            [](auto* made) {
                              return NVJPEG(nvjpegCreateEx)(NVJPEG_BACKEND_HARDWARE, nullptr, nullptr,
                                                            NVJPEG_FLAGS_UPSAMPLING_WITH_INTERPOLATION, made);
                            }) &&
                       make(header_, NVJPEG(nvjpegJpegStreamDestroy),
                            [&](auto* made) { return NVJPEG(nvjpegJpegStreamCreate)(handle_.get(), made); }) &&
                       make(state_, NVJPEG(nvjpegJpegStateDestroy),
                            [&](auto* made) { return NVJPEG(nvjpegJpegStateCreate)(handle_.get(), made); }) &&
                       succeeded(NVJPEG(nvjpegGetHardwareDecoderInfo)(handle_.get(), &engines, &cores));
    const std::scoped_lock lock(mutex_);
    engines_ = std::max(engines * cores, 1U);
    if (const char* e = getenv("ENGINES")) engines_ = atoi(e);
    return ready;
  }

  void serve(std::vector<Request*> batch, Stream& stream) {
    stream.handle();  // the library's objects belong to the current device
    if (!usable_) usable_ = start();
    std::erase_if(batch, [&](const Request* request) { return !*usable_ || !supported(*request); });
    if (batch.empty() || run(batch, stream) || batch.size() == 1) return;
    for (Request* request : batch) run({request}, stream);  // one bad file must not move its neighbours to the CPU
  }

  bool supported(const Request& request) {
    int refused = 1;
    return succeeded(NVJPEG(nvjpegJpegStreamParseHeader)(handle_.get(), request.data(), request.bytes.size(),
                                                         header_.get())) &&
           succeeded(NVJPEG(nvjpegDecodeBatchedSupported)(handle_.get(), header_.get(), &refused)) && refused == 0;
  }

  bool run(const std::vector<Request*>& batch, Stream& stream) {
    std::vector<const unsigned char*> data;
    std::vector<size_t> lengths;
    std::vector<nvjpegImage_t> images;
    for (const Request* request : batch) {
      data.push_back(request->data());
      lengths.push_back(request->bytes.size());
      images.push_back(request->image);
    }
    const bool decoded = succeeded(NVJPEG(nvjpegDecodeBatchedInitialize)(
                             handle_.get(), state_.get(), static_cast<int>(batch.size()), 1, batch[0]->format)) &&
                         succeeded(NVJPEG(nvjpegDecodeBatched)(handle_.get(), state_.get(), data.data(), lengths.data(),
                                                               images.data(), stream.handle()));
    stream.synchronize();
    for (Request* request : batch) request->decoded = decoded;
    return decoded;
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Request*> waiting_;
  bool busy_ = false;
  size_t engines_ = 1;
  std::optional<bool> usable_;  // this and the rest belong to whoever has made it busy
  Owned<nvjpegHandle_t> handle_;
  Owned<nvjpegJpegStream_t> header_;
  Owned<nvjpegJpegState_t> state_;
};

class Encoder {
 public:
  std::optional<std::string> encode(const Array& picture, int quality, Stream& stream) {
    const std::scoped_lock lock(mutex_);
    const StreamHandle queue = stream.handle();
    if (!usable_) usable_ = start(queue);
    const bool grey = picture.shape()[2] == 1;
    const nvjpegImage_t image = image_of(picture);
    const auto height = static_cast<int>(picture.shape()[0]);
    const auto width = static_cast<int>(picture.shape()[1]);
    size_t length = 0;
    const auto retrieve = [&](char* bytes) {
      return succeeded(NVJPEG(nvjpegEncodeRetrieveBitstream)(handle_.get(), state_.get(),
                                                             reinterpret_cast<unsigned char*>(bytes), &length, queue));
    };
    bool done = *usable_ && succeeded(NVJPEG(nvjpegEncoderParamsSetQuality)(settings_.get(), quality, queue)) &&
                succeeded(NVJPEG(nvjpegEncoderParamsSetSamplingFactors)(
                    settings_.get(), grey ? NVJPEG_CSS_GRAY : NVJPEG_CSS_420, queue)) &&
                succeeded(grey ? NVJPEG(nvjpegEncodeYUV)(handle_.get(), state_.get(), settings_.get(), &image,
                                                         NVJPEG_CSS_GRAY, width, height, queue)
                               : NVJPEG(nvjpegEncodeImage)(handle_.get(), state_.get(), settings_.get(), &image,
                                                           NVJPEG_INPUT_RGBI, width, height, queue));
    stream.synchronize();
    done = done && retrieve(nullptr);
    std::string bytes(done ? length : 0, '\0');
    done = done && retrieve(bytes.data());
    stream.synchronize();
    return done ? std::optional(std::move(bytes)) : std::nullopt;
  }

 private:
  bool start(StreamHandle queue) {
    return library() != nullptr && make(handle_, NVJPEG(nvjpegDestroy), NVJPEG(nvjpegCreateSimple)) &&
           make(state_, NVJPEG(nvjpegEncoderStateDestroy),
                [&](auto* made) { return NVJPEG(nvjpegEncoderStateCreate)(handle_.get(), made, queue); }) &&
           make(settings_, NVJPEG(nvjpegEncoderParamsDestroy),
                [&](auto* made) { return NVJPEG(nvjpegEncoderParamsCreate)(handle_.get(), made, queue); });
  }

  std::mutex mutex_;
  std::optional<bool> usable_;
  Owned<nvjpegHandle_t> handle_;
  Owned<nvjpegEncoderState_t> state_;
  Owned<nvjpegEncoderParams_t> settings_;
};

}  // namespace

struct JpegEngines::State {
  Decoder decoder;
  Encoder encoder;
};

bool JpegEngines::decode(std::string_view bytes, Array& picture, Stream& stream) {
  return state_->decoder.decode(bytes, picture, stream);
}

std::optional<std::string> JpegEngines::encode(const Array& picture, int quality, Stream& stream) {
  return state_->encoder.encode(picture, quality, stream);
}

#else

namespace gpukit::cuda {

struct JpegEngines::State {};

bool JpegEngines::decode(std::string_view /*bytes*/, Array& /*picture*/, Stream& /*stream*/) { return false; }
std::optional<std::string> JpegEngines::encode(const Array& /*picture*/, int /*quality*/, Stream& /*stream*/) {
  return {};
}

#endif

JpegEngines::JpegEngines() : state_(std::make_unique<State>()) {}
JpegEngines::~JpegEngines() = default;

}  // namespace gpukit::cuda
