#include "lib/io/files/zip.hpp"

#include <zip.h>

#include <array>
#include <cmath>

#include "lib/io/sonames.hpp"

#define LIBZIP(name) GPUKIT_FUNCTION(library<kLibZip>(), name)

namespace gpukit::io {
namespace {

zip_int64_t serve(void* state, void* data, zip_uint64_t length, zip_source_cmd_t command) {
  Seekable& bytes = Seekable::of(state);
  switch (command) {
    case ZIP_SOURCE_SUPPORTS: return ZIP_SOURCE_SUPPORTS_WRITABLE;
    case ZIP_SOURCE_READ: return bytes.read(data, static_cast<Index>(length));
    case ZIP_SOURCE_WRITE: return bytes.write(data, static_cast<Index>(length));
    case ZIP_SOURCE_TELL:
    case ZIP_SOURCE_TELL_WRITE: return bytes.position();
    case ZIP_SOURCE_SEEK:
    case ZIP_SOURCE_SEEK_WRITE: {
      const auto& where = *static_cast<const zip_source_args_seek_t*>(data);
      return bytes.seek(where.offset, where.whence) < 0 ? -1 : 0;
    }
    case ZIP_SOURCE_STAT: {
      auto& facts = *static_cast<zip_stat_t*>(data);
      facts.valid = ZIP_STAT_SIZE;
      facts.size = static_cast<zip_uint64_t>(bytes.size());
      return sizeof facts;
    }
    case ZIP_SOURCE_ERROR: *static_cast<std::array<int, 2>*>(data) = {ZIP_ER_READ, 0}; return 2 * sizeof(int);
    default: return 0;
  }
}

// Null if the bytes are no archive.
zip_t* open_archive(Seekable& bytes, int flags) {
  zip_source_t* const source = LIBZIP(zip_source_function_create)(serve, &bytes, nullptr);
  if (source == nullptr) throw std::bad_alloc();
  zip_t* const archive = LIBZIP(zip_open_from_source)(source, flags, nullptr);
  if (archive == nullptr) LIBZIP(zip_source_free)(source);
  bytes.rethrow();
  return archive;
}

}  // namespace

ZipReader::ZipReader(const InputFile& file) : file_(file), bytes_(std::make_unique<Seekable>(file)) {
  zip_t* const archive = open_archive(*bytes_, ZIP_RDONLY);
  if (archive == nullptr) file.reject("is a truncated or damaged zip archive.");
  archive_ = {archive, LIBZIP(zip_discard)};
  for (zip_int64_t i = 0, count = LIBZIP(zip_get_num_entries)(archive, 0); i < count; ++i) {
    const char* const name = LIBZIP(zip_get_name)(archive, static_cast<zip_uint64_t>(i), 0);
    names_.emplace_back(name != nullptr ? name : "");
  }
}

InputFile ZipReader::extract(size_t index, std::string name, const Workers& workers, Index most) const {
  constexpr Index kPiece = Index{4} << 20;
  const auto reject = [&](const char* cause) {
    bytes_->rethrow();
    fail(ErrorKind::kFile, "{} is truncated or damaged: {}.", name, cause);
  };
  zip_stat_t facts{};
  const std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> member(LIBZIP(zip_fopen_index)(archive_.get(), index, 0),
                                                                 LIBZIP(zip_fclose));
  if (!member || LIBZIP(zip_stat_index)(archive_.get(), index, 0, &facts) != 0)
    reject(LIBZIP(zip_strerror)(archive_.get()));
  const auto size = static_cast<Index>(std::min(facts.size, static_cast<zip_uint64_t>(most)));
  const double best_ratio = facts.comp_method == ZIP_CM_STORE     ? 1
                            : facts.comp_method == ZIP_CM_DEFLATE ? kBestDeflateRatio
                                                                  : HUGE_VAL;
  file_.admit(static_cast<double>(size), static_cast<double>(size) / best_ratio);
  const std::shared_ptr<std::byte> bytes = obtain_host_memory(size + 1);
  if (!bytes) throw std::bad_alloc();
  // Reading past the end is what makes libzip compare the checksum.
  const Index wanted = size < most ? size + 1 : size;
  Index done = 0;
  for (Index count = 1; count > 0 && done < wanted; done += count) {
    workers.check_cancelled();
    count =
        LIBZIP(zip_fread)(member.get(), bytes.get() + done, static_cast<zip_uint64_t>(std::min(kPiece, wanted - done)));
    if (count < 0) reject(LIBZIP(zip_file_strerror)(member.get()));
  }
  if (done != size) reject("its size is not what the archive says");
  return file_.unpacked(std::move(name), bytes, size);
}

void write_zip(const std::vector<ZipMember>& members, OutputFile& file) {
  constexpr time_t kFixedTime = 400000000;  // so that the same arrays give the same bytes
  Seekable bytes(file);
  std::unique_ptr<zip_t, void (*)(zip_t*)> archive(open_archive(bytes, ZIP_CREATE | ZIP_TRUNCATE), LIBZIP(zip_discard));
  if (!archive) throw std::bad_alloc();
  const auto require = [&](bool done) {
    bytes.rethrow();
    if (!done) fail(ErrorKind::kFile, "cannot write {}: {}.", file.name(), LIBZIP(zip_strerror)(archive.get()));
  };
  const auto fragment = [](std::string_view part) {
    return zip_buffer_fragment_t{reinterpret_cast<zip_uint8_t*>(const_cast<char*>(part.data())), part.size()};
  };
  for (const ZipMember& member : members) {
    const std::array fragments{fragment(member.head), fragment(member.body)};
    zip_source_t* const source =
        LIBZIP(zip_source_buffer_fragment)(archive.get(), fragments.data(), member.body.empty() ? 1 : 2, 0);
    require(source != nullptr);
    const zip_int64_t added = LIBZIP(zip_file_add)(archive.get(), member.name.c_str(), source, ZIP_FL_ENC_GUESS);
    if (added < 0) LIBZIP(zip_source_free)(source);
    const auto index = static_cast<zip_uint64_t>(added);
    require(added >= 0 && LIBZIP(zip_set_file_compression)(archive.get(), index, ZIP_CM_STORE, 0) == 0 &&
            LIBZIP(zip_file_set_mtime)(archive.get(), index, kFixedTime, 0) == 0);
  }
  const bool closed = LIBZIP(zip_close)(archive.get()) == 0;
  if (closed) std::ignore = archive.release();
  require(closed);
  bytes.finish();
}

}  // namespace gpukit::io
