// The methods, each written once over Machine's passes.
#pragma once

#include "kernels/sparse_solve/krylov_passes.hpp"
#include "lib/ops/sparse_solve/machine.hpp"
#include "lib/ops/sparse_solve/sparse_solve.hpp"

namespace gpukit {

// Holds one method's vectors. `m` is the inverse of the diagonal preconditioner, and r the residual of x.
template <class T>
class Krylov {
 public:
  Krylov(const Machine<T>& machine, Method method, const T* m, T* x, T* r)
      : machine_(machine),
        method_(method),
        m_(m),
        x_(x),
        r_(r),
        vectors_(machine.vectors(method == Method::kCg         ? 2
                                 : method == Method::kBicgstab ? 6
                                                               : Arnoldi<T>::kRestart + 2)),
        scalars_(machine.workspace().template scratch<Scalars<T>>(1)),
        arnoldi_(machine.workspace().template scratch<Arnoldi<T>>(1)) {}

  // Improves x until the method stops or, for GMRES, its basis is full. Leaves r undefined. `start.residual` is r's.
  Scalars<T> cycle(const Scalars<T>& start) {
    machine_.workspace().put(scalars_.get(), &start, sizeof start);
    if (method_ == Method::kCg) return cg();
    return method_ == Method::kBicgstab ? bicgstab() : gmres(std::sqrt(start.residual));
  }

 private:
  [[nodiscard]] T* vector(Index i) const { return vectors_.get() + i * machine_.rows(); }

  // Enqueues iteration(0), iteration(1)... and looks at the status only now and then, since looking has to wait.
  template <class Iteration>
  Scalars<T> repeat(Index most, Index between_looks, const Iteration& iteration) const {
    Scalars<T> now;
    for (Index i = 0; i < most && now.status == SolverStatus::kRunning;) {
      machine_.workspace().workers.check_cancelled();
      for (const Index end = smaller(most, i + between_looks); i < end; ++i) iteration(i);
      machine_.workspace().get(&now, scalars_.get(), sizeof now);
    }
    return now;
  }

  Scalars<T> cg() const {
    Scalars<T>* const s = scalars_.get();
    T* const p = vector(0);
    T* const q = vector(1);
    machine_.run(CgStart<T>{{s}, m_, r_, p});
    return repeat(INT64_MAX, 16, [&](Index) {
      machine_.multiply(p, q, StepLength<T>{{s}, p, q});
      machine_.run(CgResidual<T>{{s}, m_, q, r_});
      machine_.run(CgDirection<T>{{s}, m_, r_, p, x_});
    });
  }

  Scalars<T> bicgstab() const {
    Scalars<T>* const s = scalars_.get();
    T* const shadow = vector(0);
    T* const p = vector(1);
    T* const v = vector(2);
    T* const y = vector(3);
    T* const z = vector(4);
    T* const t = vector(5);
    machine_.run(BicgStart<T>{{s}, m_, r_, shadow, p, y});
    return repeat(INT64_MAX, 8, [&](Index) {
      machine_.multiply(y, v, StepLength<T>{{s}, shadow, v});
      machine_.run(BicgHalfStep<T>{{s}, m_, v, r_, z});
      machine_.multiply(z, t, BicgOmega<T>{{s}, t, r_});
      machine_.run(BicgUpdate<T>{{s}, y, z, t, shadow, x_, r_});
      machine_.run(BicgDirection<T>{{s}, m_, r_, v, p, y});
    });
  }

  Scalars<T> gmres(double residual_norm) const {
    Scalars<T>* const s = scalars_.get();
    Arnoldi<T>* const arnoldi = arnoldi_.get();
    T* const z = vector(Arnoldi<T>::kRestart + 1);
    machine_.run(GmresTurn<T>{{}, arnoldi, residual_norm}, 0);
    const Scalars<T> end = repeat(Arnoldi<T>::kRestart, 5, [&](Index j) {
      machine_.run(GmresNormalise<T>{{s}, arnoldi, m_, j == 0 ? r_ : vector(j), vector(j), z});
      GmresOrthogonalise<T> pass{{s}, arnoldi, vector(0), machine_.rows(), static_cast<int>(j), 0};
      machine_.multiply(z, vector(j + 1), pass);
      while (pass.next++ <= j) machine_.run(pass);
    });
    machine_.run(GmresTurn<T>{{}, arnoldi, 0}, 0);
    machine_.run(GmresUpdate<T>{{}, arnoldi, m_, vector(0), machine_.rows(), x_});
    return end;
  }

  const Machine<T>& machine_;
  Method method_;
  const T* m_;
  T* x_;
  T* r_;
  std::shared_ptr<T> vectors_;
  std::shared_ptr<Scalars<T>> scalars_;
  std::shared_ptr<Arnoldi<T>> arnoldi_;
};

}  // namespace gpukit
