// Lends gpukit's threads to a Fortran library that only knows BLAS.
//
// The program exports its own dgemm_, zgemm_, dtrsm_ and ztrsm_, so the loader binds such a library to them. They cut
// large calls into tiles for OpenBLAS. OpenBLAS's own threads would ignore --threads and Ctrl-C, would be switched on
// for all concurrent jobs at once, and would make the bits depend on their number.
#pragma once

#include "lib/system/threads.hpp"

namespace gpukit {

// While one exists, the BLAS calls of its thread are shared among the workers. Once the job is cancelled they return
// without working, since no exception may pass through Fortran, so check for that afterwards.
class ThreadedBlas {
 public:
  // `on_work` is told the real multiplications and additions done so far. It must not throw.
  explicit ThreadedBlas(const Workers& workers, std::function<void(double flops)> on_work = {});
  ThreadedBlas(const ThreadedBlas&) = delete;
  ThreadedBlas& operator=(const ThreadedBlas&) = delete;
  ~ThreadedBlas();

  // Calls tile(0) to tile(count - 1), which together do so many flops.
  void share(Index count, double flops, const std::function<void(Index)>& tile) noexcept;

  // Throws what made a call return without working.
  void check() const;

 private:
  const Workers& workers_;
  std::function<void(double)> on_work_;
  double flops_ = 0;
  std::exception_ptr failure_;
};

}  // namespace gpukit
