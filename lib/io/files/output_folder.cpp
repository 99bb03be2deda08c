#include "lib/io/files/output_folder.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <random>

#include "lib/core/error.hpp"
#include "lib/io/files/output_file.hpp"

namespace gpukit::io {

OutputFolder::OutputFolder(std::string name, const std::string& neighbour, Job& job)
    : name_(std::move(name)), job_(job), temporary_(temporary_beside(neighbour)) {
  if (!job.temporaries.create(temporary_, [&] { return mkdir(temporary_.c_str(), ACCESSPERMS & ~job.umask) == 0; }))
    fail_system();
  folder_ = Descriptor(open(temporary_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  local_ = is_on_local_disk(folder_);
}

OutputFolder::~OutputFolder() { job_.temporaries.discard(temporary_); }

void OutputFolder::write(const std::string& relative_path, std::string_view bytes) {
  for (size_t slash = relative_path.find('/'); slash != std::string::npos; slash = relative_path.find('/', slash + 1)) {
    const std::scoped_lock lock(mutex_);
    const auto [subfolder, fresh] = subfolders_.insert(relative_path.substr(0, slash));
    if (fresh && mkdirat(folder_.get(), subfolder->c_str(), ACCESSPERMS & ~job_.umask) != 0) fail_system();
  }
  Descriptor file(openat(folder_.get(), relative_path.c_str(), O_CREAT | O_TRUNC | O_WRONLY | O_CLOEXEC,
                         DEFFILEMODE & ~job_.umask));
  if (!file) fail_system();
  write_all(file.get(), bytes, name_, job_);
  if (local_) sync_file_range(file.get(), 0, 0, SYNC_FILE_RANGE_WRITE);  // the disk starts at once
  if ((!local_ && fsync(file.get()) != 0 && errno != EINVAL && errno != ENOSYS) || !file.close()) fail_system();
}

void OutputFolder::set_attribute(const std::string& name, const std::string& value) const {
  fsetxattr(folder_.get(), name.c_str(), value.data(), value.size(), 0);
}

void OutputFolder::sync() {
  if (local_ && syncfs(folder_.get()) != 0) fail_system();
  if (local_) return;
  for (const std::string& subfolder : subfolders_) sync_folder(temporary_ + "/" + subfolder);
  sync_folder(temporary_);
}

// The old folder ends up under a hidden name, and goes with that.
void OutputFolder::move_to(const std::string& target) {
  if (job_.cancelled) fail(ErrorKind::kInterrupted, "interrupted.");
  if (struct stat old{}; stat(target.c_str(), &old) == 0) fchmod(folder_.get(), old.st_mode & ALLPERMS);
  if (rename(temporary_.c_str(), target.c_str()) != 0) {
    if (errno != ENOTEMPTY && errno != EEXIST) fail_system();
    if (renameat2(AT_FDCWD, temporary_.c_str(), AT_FDCWD, target.c_str(), RENAME_EXCHANGE) != 0) {
      if (errno == ENOSPC || errno == EDQUOT) fail_system();
      replace_in_two_steps(target);
    }
  }
  sync_folder(std::filesystem::path(target).parent_path());
}

// Where the file system cannot exchange two names, as NFS cannot, there is a moment in which the target is missing. The
// old folder then has a visible name beside it, so that nobody takes it for a leftover if the job ends there.
void OutputFolder::replace_in_two_steps(const std::string& target) {
  const std::string aside = fmt::format("{}.old-{:08x}", target, std::random_device()());
  if (rename(target.c_str(), aside.c_str()) != 0) fail_system();
  if (rename(temporary_.c_str(), target.c_str()) != 0) {
    const std::string cause = system_message();
    const bool restored = rename(aside.c_str(), target.c_str()) == 0;
    fail(ErrorKind::kFile, "cannot write {}: {}.{}", name_, cause,
         restored ? "" : fmt::format(" The old one is now {}.", aside));
  }
  std::error_code ignored;
  if (rename(aside.c_str(), temporary_.c_str()) != 0) std::filesystem::remove_all(aside, ignored);
}

void OutputFolder::fail_system() const {
  fail(ErrorKind::kFile, "cannot write {}: {}.", name_,
       errno == ENOENT ? "its folder does not exist" : system_message());
}

}  // namespace gpukit::io
