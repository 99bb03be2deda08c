// An open file of libsndfile's.
#pragma once

#include <sndfile.h>

#include <mutex>

#include "lib/core/error.hpp"
#include "lib/io/files/seekable.hpp"
#include "lib/system/sonames.hpp"

#define SNDFILE_CALL(name) GPUKIT_FUNCTION(library<kLibSndfile>(), name)

namespace gpukit::io {

class SoundHandle {
 public:
  // `opening` starts the message if that fails. For writing, `wanted` says the format.
  SoundHandle(Seekable file, int mode, const SF_INFO& wanted, const std::string& opening)
      : bytes(std::move(file)), info(wanted), sound_(nullptr, SNDFILE_CALL(sf_close)) {
    SF_VIRTUAL_IO calls{
        [](void* self) { return Seekable::of(self).size(); },
        [](sf_count_t offset, int whence, void* self) { return Seekable::of(self).seek(offset, whence); },
        [](void* data, sf_count_t count, void* self) {
          return std::max<Index>(Seekable::of(self).read(data, count), 0);
        },
        [](const void* data, sf_count_t count, void* self) {
          return std::max<Index>(Seekable::of(self).write(data, count), 0);
        },
        [](void* self) { return Seekable::of(self).position(); },
    };
    static std::mutex mutex;  // the cause of a failure to open is kept once for the process
    const std::scoped_lock lock(mutex);
    sound_.reset(SNDFILE_CALL(sf_open_virtual)(&calls, mode, &info, &bytes));
    bytes.rethrow();
    if (!sound_) fail(ErrorKind::kFile, "{}: {}", opening, SNDFILE_CALL(sf_strerror)(nullptr));
  }
  SoundHandle(const SoundHandle&) = delete;
  SoundHandle& operator=(const SoundHandle&) = delete;

  [[nodiscard]] SNDFILE* get() const { return sound_.get(); }

  // A file that is written gets its last block and its header only now.
  void close() {
    sound_.reset();
    bytes.rethrow();
  }

  Seekable bytes;
  SF_INFO info;

 private:
  std::unique_ptr<SNDFILE, int (*)(SNDFILE*)> sound_;
};

}  // namespace gpukit::io
