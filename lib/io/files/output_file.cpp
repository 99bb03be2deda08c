#include "lib/io/files/output_file.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <map>
#include <random>
#include <utility>

#include "lib/core/error.hpp"
#include "lib/io/files/gzip.hpp"

namespace gpukit::io {
namespace {

namespace fs = std::filesystem;

fs::path folder_of(const fs::path& path) { return path.has_parent_path() ? path.parent_path() : "."; }

// Empty for a file that does not exist.
std::string version_of(const Descriptor& file) {
  struct stat facts{};
  if (fstat(file.get(), &facts) != 0) return "";
  return fmt::format("{} {} {} {}", facts.st_ino, facts.st_size, facts.st_mtim.tv_sec, facts.st_mtim.tv_nsec);
}

}  // namespace

std::string temporary_beside(const std::string& path) {
  std::random_device random;
  return folder_of(path) / fmt::format(".gpukit-{:08x}{:08x}.tmp", random(), random());
}

OutputFile::OutputFile(const std::string& path, Job& job)
    : job_(&job), name_(path == "-" ? "standard output" : path), gzipped_(asks_for_gzip(path)) {
  if (path == "-" || job.descriptor_named(path)) {
    descriptor_ = open_for_appending(path, 0, job);
    return;
  }
  const std::string located = job.locate(path);
  struct stat old{};
  const bool exists = stat(located.c_str(), &old) == 0;
  if (exists ? access(located.c_str(), W_OK) != 0 : errno != ENOENT) fail_system();
  if (exists && !S_ISREG(old.st_mode)) {
    descriptor_ = open_for_appending(path, 0, job);
    return;
  }
  target_ = job.follow(path);
  create_beside_target();
  if (exists) fchmod(descriptor_.get(), old.st_mode & ACCESSPERMS);  // some file systems have no permissions to keep
}

OutputFile::~OutputFile() {
  if (!temporary_.empty()) job_->temporaries.discard(temporary_);
}

template <class Make>
void OutputFile::make_temporary(const Make& make) {
  const std::string path = temporary_beside(target_);
  if (!job_->temporaries.create(path, [&] { return make(path.c_str()); })) fail_system();
  temporary_ = path;
}

void OutputFile::create_beside_target() {
  const mode_t mode = DEFFILEMODE & ~job_->umask;
  // A file without a name vanishes by itself, even after kill -9. Naming it later goes through /proc.
  if (access("/proc/self/fd", F_OK) == 0)
    descriptor_ = Descriptor(open(folder_of(target_).c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, mode));
  if (descriptor_) return;
  make_temporary([&](const char* path) {
    descriptor_ = Descriptor(open(path, O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, mode));
    return static_cast<bool>(descriptor_);
  });
}

void OutputFile::append_as_it_is(std::string_view bytes) {
  if (target_.empty()) return write_all(descriptor_.get(), bytes, name_, *job_);
  write_at(std::exchange(end_, end_ + std::ssize(bytes)), bytes);
}

void OutputFile::append(std::string_view bytes) {
  if (!gzipped_) return append_as_it_is(bytes);
  for (size_t at = 0; at < bytes.size(); at += kGzipMember) append_as_it_is(gzip(bytes.substr(at, kGzipMember)));
}

void OutputFile::append(std::string_view bytes, const Workers& workers) {
  if (!gzipped_) return append_as_it_is(bytes);
  std::vector<std::string> members(static_cast<size_t>(divide_up(std::ssize(bytes), kGzipMember)));
  workers.for_ranges(std::ssize(bytes), kGzipMember, [&](Index begin, Index end) {
    members[begin / kGzipMember] = gzip(bytes.substr(begin, end - begin));
  });
  for (const std::string& member : members) append_as_it_is(member);
}

void OutputFile::reserve(Index bytes) const {
  if (fallocate(descriptor_.get(), 0, 0, bytes) != 0 && (errno == ENOSPC || errno == EDQUOT || errno == EFBIG))
    fail_system();
}

void OutputFile::write_at(Index offset, std::string_view bytes) const {
  constexpr size_t kPiece = size_t{8} << 20;
  constexpr ssize_t kWorthStarting = 1 << 20;
  while (!bytes.empty()) {
    const ssize_t count = pwrite(descriptor_.get(), bytes.data(), std::min(bytes.size(), kPiece), offset);
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail_system();
    // The disk starts on each large piece at once, so that little is left to wait for in commit().
    if (count >= kWorthStarting) sync_file_range(descriptor_.get(), offset, count, SYNC_FILE_RANGE_WRITE);
    bytes.remove_prefix(static_cast<size_t>(count));
    offset += count;
  }
}

void OutputFile::read_back(Index offset, std::span<std::byte> bytes) const {
  if (pread(descriptor_.get(), bytes.data(), bytes.size(), offset) != std::ssize(bytes)) fail_system();
}

void OutputFile::truncate(Index size) const {
  if (ftruncate(descriptor_.get(), size) != 0) fail_system();
}

Index OutputFile::size() const { return lseek(descriptor_.get(), 0, SEEK_END); }

bool OutputFile::link_as(const char* path) const {
  const std::string self = fmt::format("/proc/self/fd/{}", descriptor_.get());
  return linkat(AT_FDCWD, self.c_str(), AT_FDCWD, path, AT_SYMLINK_FOLLOW) == 0;
}

const std::string& OutputFile::temporary_path() {
  if (temporary_.empty()) make_temporary([this](const char* path) { return link_as(path); });
  return temporary_;
}

Index OutputFile::amend() {
  amended_ = Descriptor(open(target_.c_str(), O_RDONLY | O_CLOEXEC));
  if (!amended_ && errno != ENOENT) fail_system();
  amended_version_ = version_of(amended_);
  return amended_ ? lseek(amended_.get(), 0, SEEK_END) : 0;
}

void OutputFile::copy_amended(Index offset, Index count, Index to) const {
  constexpr Index kRun = Index{256} << 20;
  for (const Index end = offset + count; offset < end;) {
    if (job_->cancelled) fail(ErrorKind::kInterrupted, "interrupted.");
    const auto wanted = static_cast<size_t>(std::min(kRun, end - offset));
    if (copy_file_range(amended_.get(), &offset, descriptor_.get(), &to, wanted, 0) <= 0) fail_system();
  }
}

// Returns a lock on the folder, which keeps other runs of gpukit from passing this test until the file has its name.
Descriptor OutputFile::require_unchanged() const {
  Descriptor folder(open(folder_of(target_).c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  flock(folder.get(), LOCK_EX);  // not every file system has locks
  if (version_of(Descriptor(open(target_.c_str(), O_RDONLY | O_CLOEXEC))) != amended_version_)
    fail(ErrorKind::kFile, "{} was changed while this job added to it, and is left as it is now. Run the job again.",
         name_);
  return folder;
}

void OutputFile::set_attribute(const std::string& name, const std::string& value) const {
  if (!target_.empty()) fsetxattr(descriptor_.get(), name.c_str(), value.data(), value.size(), 0);
}

void sync_folder(const std::string& folder) {
  const Descriptor opened(open(folder.empty() ? "." : folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (opened) fsync(opened.get());  // not every file system can, and a name that is lost only costs its work again
}

void OutputFile::commit() {
  sync();
  give_name();
  if (!target_.empty()) sync_folder(folder_of(target_));
}

void OutputFile::sync() {
  if (target_.empty() || job_->cancelled) return;
  if (!sync_result_) sync_result_ = fsync(descriptor_.get()) == 0 ? 0 : errno;
  errno = *sync_result_;
  if (errno != 0 && errno != EINVAL && errno != ENOSYS) fail_system();
}

bool is_on_local_disk(const Descriptor& file) {
  struct statfs facts{};
  return fstatfs(file.get(), &facts) == 0 &&
         (facts.f_type == EXT4_SUPER_MAGIC || facts.f_type == XFS_SUPER_MAGIC || facts.f_type == BTRFS_SUPER_MAGIC);
}

void OutputFile::sync_together(std::span<OutputFile* const> files) {
  constexpr size_t kFewest = 8;  // syncfs also waits for what other programs have written
  std::map<dev_t, std::vector<OutputFile*>> by_file_system;
  for (OutputFile* file : files) {
    struct stat facts{};
    if (!file->target_.empty() && fstat(file->descriptor_.get(), &facts) == 0)
      by_file_system[facts.st_dev].push_back(file);
  }
  for (const auto& [device, group] : by_file_system) {
    if (group.size() < kFewest || !group[0]->is_on_local_disk() || syncfs(group[0]->descriptor_.get()) != 0) continue;
    // Before Linux 5.8, syncfs reports no failure, so each file is asked for its own.
    for (OutputFile* file : group)
      file->sync_result_ = sync_file_range(file->descriptor_.get(), 0, 0, SYNC_FILE_RANGE_WAIT_AFTER) == 0 ? 0 : errno;
  }
}

void OutputFile::give_name() {
  if (target_.empty()) return;
  if (job_->cancelled) fail(ErrorKind::kInterrupted, "interrupted.");
  const Descriptor turn = amended_version_ ? require_unchanged() : Descriptor();
  if (temporary_.empty() && link_as(target_.c_str())) return;
  temporary_path();  // a link cannot replace a file
  if (!descriptor_.close() || rename(temporary_.c_str(), target_.c_str()) != 0) fail_system();
  job_->temporaries.forget(std::exchange(temporary_, {}));
}

void OutputFile::fail_system() const {
  fail(ErrorKind::kFile, "cannot write {}: {}.", name_,
       errno == ENOENT ? "its folder does not exist" : system_message());
}

}  // namespace gpukit::io
