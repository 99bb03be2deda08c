// The hardware takes as long for one picture as for one on each of its engines, and each of nvJPEG's states for it
// takes 0.4 s to start and can stall the others. So there is one state, and whichever caller finds it free decodes for
// all who are waiting.
#pragma once

#include <algorithm>
#include <condition_variable>
#include <deque>

#include "lib/cuda/codec/nvjpeg.hpp"

namespace gpukit::cuda::nvjpeg {

class HardwareDecoder {
 public:
  bool decode(std::string_view bytes, Array& picture, Stream& stream) {
    Request own{bytes, image_of(picture), format_of(picture)};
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
    const bool ready = make_handle(handle_, NVJPEG_BACKEND_HARDWARE) &&
                       make(header_, NVJPEG(nvjpegJpegStreamDestroy),
                            [&](auto* made) { return NVJPEG(nvjpegJpegStreamCreate)(handle_.get(), made); }) &&
                       make(state_, NVJPEG(nvjpegJpegStateDestroy),
                            [&](auto* made) { return NVJPEG(nvjpegJpegStateCreate)(handle_.get(), made); }) &&
                       succeeded(NVJPEG(nvjpegGetHardwareDecoderInfo)(handle_.get(), &engines, &cores));
    const std::scoped_lock lock(mutex_);
    engines_ = std::max(engines * cores, 1U);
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

}  // namespace gpukit::cuda::nvjpeg
