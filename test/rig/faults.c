// A library for LD_PRELOAD that counts the calls which change the disk, in all threads and children, and spoils one.
//
//   FAULT_COUNTER  a file of 8 bytes that holds the count
//   FAULT_AT       the number of the call, from 1
//   FAULT          kill: SIGKILL before that call; once: it finds the disk full; full: so do all later ones
//   FAULT_NFS      if not empty, there are no unnamed files and no exchange of names, as on NFS
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <sys/xattr.h>
#include <unistd.h>

static atomic_long* calls;
static long chosen;
static bool kills;
static bool stays_full;
static bool like_nfs;
static pid_t job;
static dev_t disk;

__attribute__((constructor)) static void start(void) {
  struct stat folder;
  if (stat(".", &folder) != 0) abort();
  disk = folder.st_dev;
  job = getpid();
  chosen = atol(getenv("FAULT_AT"));
  kills = strcmp(getenv("FAULT"), "kill") == 0;
  stays_full = strcmp(getenv("FAULT"), "full") == 0;
  like_nfs = getenv("FAULT_NFS")[0] != '\0';
  calls = mmap(NULL, sizeof *calls, PROT_READ | PROT_WRITE, MAP_SHARED, open(getenv("FAULT_COUNTER"), O_RDWR), 0);
  if (calls == MAP_FAILED) abort();
}

// Counts a call, and says whether it finds the disk full.
static bool is_spoilt(void) {
  const long number = calls != NULL ? ++*calls : 0;
  if (chosen == 0 || number < chosen) return false;
  if (kills) {
    kill(job, SIGKILL);
    raise(SIGKILL);
  }
  if (number > chosen && !stays_full) return false;
  errno = ENOSPC;
  return true;
}

static bool is_on_disk(int file) {
  struct stat facts;
  return fstat(file, &facts) == 0 && facts.st_dev == disk && (S_ISREG(facts.st_mode) || S_ISDIR(facts.st_mode));
}

static long fail_with(int error) {
  errno = error;
  return -1;
}

#define BY_NAME(...) (is_spoilt() ? -1 : syscall(__VA_ARGS__))
#define ON_FILE(file, ...) (is_on_disk(file) ? BY_NAME(__VA_ARGS__) : syscall(__VA_ARGS__))

static int open_in(int folder, const char* path, int flags, va_list rest) {
  const bool unnamed = (flags & O_TMPFILE) == O_TMPFILE;
  if (unnamed && like_nfs) return fail_with(EOPNOTSUPP);
  if (!unnamed && (flags & (O_CREAT | O_TRUNC)) == 0) return syscall(SYS_openat, folder, path, flags);
  return BY_NAME(SYS_openat, folder, path, flags, unnamed || (flags & O_CREAT) ? va_arg(rest, mode_t) : 0);
}

int open(const char* path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  const int file = open_in(AT_FDCWD, path, flags, rest);
  va_end(rest);
  return file;
}

int openat(int folder, const char* path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  const int file = open_in(folder, path, flags, rest);
  va_end(rest);
  return file;
}

// NFS may report a full disk only here. The file is closed all the same.
int close(int file) {
  const bool spoilt = like_nfs && is_on_disk(file) && (fcntl(file, F_GETFL) & O_ACCMODE) != O_RDONLY && is_spoilt();
  const int result = syscall(SYS_close, file);
  return spoilt ? fail_with(ENOSPC) : result;
}

ssize_t write(int file, const void* bytes, size_t count) { return ON_FILE(file, SYS_write, file, bytes, count); }

ssize_t pwrite(int file, const void* bytes, size_t count, off_t offset) {
  return ON_FILE(file, SYS_pwrite64, file, bytes, count, offset);
}

ssize_t copy_file_range(int from, off_t* source, int file, off_t* target, size_t count, unsigned flags) {
  return ON_FILE(file, SYS_copy_file_range, from, source, file, target, count, flags);
}

int fallocate(int file, int mode, off_t offset, off_t count) {
  return ON_FILE(file, SYS_fallocate, file, mode, offset, count);
}

int fsetxattr(int file, const char* name, const void* value, size_t size, int flags) {
  return ON_FILE(file, SYS_fsetxattr, file, name, value, size, flags);
}

int ftruncate(int file, off_t size) { return ON_FILE(file, SYS_ftruncate, file, size); }
int mkdirat(int folder, const char* path, mode_t mode) { return BY_NAME(SYS_mkdirat, folder, path, mode); }
int mkdir(const char* path, mode_t mode) { return mkdirat(AT_FDCWD, path, mode); }

// The machine stays up, so there is no need to wait for the disk.
int fsync(int file) { return is_on_disk(file) && is_spoilt() ? -1 : 0; }
int syncfs(int file) { return fsync(file); }

int linkat(int old_folder, const char* old, int folder, const char* path, int flags) {
  return BY_NAME(SYS_linkat, old_folder, old, folder, path, flags);
}

int renameat2(int old_folder, const char* old, int folder, const char* path, unsigned flags) {
  return flags != 0 && like_nfs ? fail_with(EINVAL) : BY_NAME(SYS_renameat2, old_folder, old, folder, path, flags);
}

int rename(const char* old, const char* path) { return renameat2(AT_FDCWD, old, AT_FDCWD, path, 0); }

// Removing needs no room.
int unlinkat(int folder, const char* path, int flags) {
  if (kills) is_spoilt();
  return syscall(SYS_unlinkat, folder, path, flags);
}

int unlink(const char* path) { return unlinkat(AT_FDCWD, path, 0); }
int remove(const char* path) { return unlink(path) == 0 ? 0 : syscall(SYS_unlinkat, AT_FDCWD, path, AT_REMOVEDIR); }

int fstatfs(int file, struct statfs* facts) {
  const int result = syscall(SYS_fstatfs, file, facts);
  if (like_nfs) facts->f_type = NFS_SUPER_MAGIC;
  return result;
}

// The names that libraries built for large files call.
extern __typeof__(open) open64 __attribute__((alias("open")));
extern __typeof__(pwrite) pwrite64 __attribute__((alias("pwrite")));
extern __typeof__(ftruncate) ftruncate64 __attribute__((alias("ftruncate")));
