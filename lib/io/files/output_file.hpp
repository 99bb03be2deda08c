#pragma once

#include <optional>
#include <span>

#include "kernels/common/portable.hpp"
#include "lib/io/files/descriptor.hpp"
#include "lib/system/threads.hpp"

namespace gpukit::io {

// Whether syncfs() can be trusted for it.
bool is_on_local_disk(const Descriptor& file);

// A file that appears at its path whole or not at all. It is written without a name, or under a hidden one where the
// file system cannot do that, and then moved into place. A pipe or a device is written directly.
class OutputFile {
 public:
  // "-" is the job's standard output. A name that ends in .gz is compressed. Fails at once if the path cannot be
  // written.
  OutputFile(const std::string& path, Job& job);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] Job& job() const { return *job_; }
  [[nodiscard]] bool seekable() const { return !target_.empty() && !gzipped_; }

  // The second compresses on all threads, a member of so many bytes each.
  static constexpr Index kGzipMember = Index{2} << 20;
  void append(std::string_view bytes);
  void append(std::string_view bytes, const Workers& workers);

  // For a seekable file. All are callable from many threads.
  void reserve(Index bytes) const;
  void write_at(Index offset, std::string_view bytes) const;
  void read_back(Index offset, std::span<std::byte> bytes) const;
  void truncate(Index size) const;
  [[nodiscard]] Index size() const;

  // A name under which a library can open a seekable file.
  const std::string& temporary_path();

  // For a seekable file that is to hold a part of the one that it replaces. Returns that one's size, or 0 if there is
  // none. If anything changes it from now on, this file is not committed, since that would undo the change.
  Index amend();
  void copy_amended(Index offset, Index count, Index to) const;

  // Where the file system has extended attributes.
  void set_attribute(const std::string& name, const std::string& value) const;

  // Waits until the file is on the disk, names it, and waits for the name too.
  void commit();

  // The first two of those steps, for a caller that commits many files.
  void sync();
  void give_name();

  // Puts the files on the disk with one call for each file system, where that is safe and quicker than one a file.
  // sync() then has nothing left to do. Only a local disk allows it: network and FUSE file systems may ignore the call.
  [[nodiscard]] bool is_on_local_disk() const { return io::is_on_local_disk(descriptor_); }
  static void sync_together(std::span<OutputFile* const> files);

 private:
  void create_beside_target();
  void append_as_it_is(std::string_view bytes);
  [[nodiscard]] Descriptor require_unchanged() const;
  [[nodiscard]] bool link_as(const char* path) const;
  template <class Make>
  void make_temporary(const Make& make);
  [[noreturn]] void fail_system() const;

  Job* job_;
  std::string name_;
  bool gzipped_;
  std::string target_;     // empty when written directly
  std::string temporary_;  // empty while the file has no name
  Descriptor descriptor_;
  Index end_ = 0;
  Descriptor amended_;
  std::optional<std::string> amended_version_;  // what told that file from any other, once amend() was called
  std::optional<int> sync_result_;              // 0 or an errno, once the disk has been waited for
};

// A hidden name in the same folder, which nothing else has.
std::string temporary_beside(const std::string& path);

// Waits until the names in a folder are on the disk. Empty is the current one.
void sync_folder(const std::string& folder);

inline std::string_view as_text(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

// Appends a number as this little-endian machine holds it.
template <class T>
void put(std::string& bytes, Index value) {
  const auto narrow = static_cast<T>(value);
  bytes.append(reinterpret_cast<const char*>(&narrow), sizeof narrow);
}

}  // namespace gpukit::io
