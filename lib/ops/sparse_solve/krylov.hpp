// The methods, each written once over Machine's passes.
#pragma once

#include "kernels/sparse_solve/gmres_passes.hpp"
#include "kernels/sparse_solve/krylov_passes.hpp"
#include "kernels/sparse_solve/minres_passes.hpp"
#include "lib/ops/sparse_solve/preconditioner.hpp"

namespace gpukit {

// Holds one method's vectors. r is the residual of x.
template <class T>
class Krylov {
 public:
  // `current` says that x is that iteration's.
  using Observer = std::function<void(Index iteration, double squared_residual, bool current)>;

  Krylov(const Machine<T>& machine, Method method, const Preconditioner<T>& preconditioner, T* x, T* r,
         Observer observer)
      : machine_(machine),
        method_(method),
        precondition_(preconditioner.apply),
        m_(preconditioner.diagonal.get()),
        x_(x),
        r_(r),
        observer_(std::move(observer)),
        vectors_(machine.vectors(method == Method::kCg         ? 2
                                 : method == Method::kBicgstab ? 6
                                 : method == Method::kMinres   ? 7
                                                               : Arnoldi<T>::kRestart + 2)),
        scalars_(machine.workspace().template scratch<Scalars<T>>(1)),
        lanczos_(machine.workspace().template scratch<Lanczos>(1)),
        arnoldi_(machine.workspace().template scratch<Arnoldi<T>>(1)) {}

  // Improves x until the method stops or, for GMRES, its basis is full. Leaves r undefined. `start.residual` is r's.
  Scalars<T> cycle(const Scalars<T>& start) {
    machine_.workspace().put(scalars_.get(), &start, sizeof start);
    seen_ = start.iterations;
    switch (method_) {
      case Method::kCg: return m_ != nullptr ? fused_cg() : cg();
      case Method::kMinres: return minres();
      case Method::kBicgstab: return bicgstab();
      default: return gmres(std::sqrt(start.residual));
    }
  }

 private:
  [[nodiscard]] T* vector(Index i) const { return vectors_.get() + i * machine_.rows(); }
  void clear(Index count) const { machine_.workspace().zero(vector(0), count * machine_.rows() * Index{sizeof(T)}); }

  // Enqueues iteration(0), iteration(1)... and looks at the status only now and then, since looking has to wait. A
  // preconditioner does not heed the status, so a dear one is looked after every time.
  template <class Iteration>
  Scalars<T> repeat(Index most, Index between_looks, const Iteration& iteration) {
    Scalars<T> now;
    for (Index i = 0; i < most && now.status == SolverStatus::kRunning;) {
      machine_.workspace().workers.check_cancelled();
      for (const Index end = smaller(most, i + (m_ != nullptr ? between_looks : 1)); i < end; ++i) iteration(i);
      machine_.workspace().get(&now, scalars_.get(), sizeof now);
      for (; seen_ < now.iterations; ++seen_)
        observer_(seen_ + 1, now.recent[seen_ % Scalars<T>::kRecent],
                  seen_ + 1 == now.iterations && method_ != Method::kGmres);
    }
    return now;
  }

  Scalars<T> fused_cg() {
    Scalars<T>* const s = scalars_.get();
    T* const p = vector(0);
    T* const q = vector(1);
    machine_.run(CgStart<T>{{s}, m_, r_, p});
    return repeat(INT64_MAX, Scalars<T>::kRecent, [&](Index) {
      machine_.multiply(p, q, StepLength<T>{{s}, p, q});
      machine_.run(CgResidual<T>{{s}, m_, q, r_});
      machine_.run(CgDirection<T>{{s}, m_, r_, p, x_});
    });
  }

  Scalars<T> cg() {
    Scalars<T>* const s = scalars_.get();
    T* const p = vector(0);
    T* const q = vector(1);  // which holds the preconditioned residual first
    clear(1);
    return repeat(INT64_MAX, 1, [&](Index) {
      precondition_(r_, q);
      machine_.run(CgProjection<T>{{s}, r_, q});
      machine_.run(CgTurn<T>{{s}, q, p});
      machine_.multiply(p, q, StepLength<T>{{s}, p, q});
      machine_.run(CgStep<T>{{s}, p, q, x_, r_});
    });
  }

  // Each of v, z and w is two vectors that take turns.
  Scalars<T> minres() {
    Scalars<T>* const s = scalars_.get();
    Lanczos* const lanczos = lanczos_.get();
    const auto v = [&](Index i) { return vector(i % 2); };
    const auto w = [&](Index i) { return vector(2 + i % 2); };
    const auto z = [&](Index i) { return vector(4 + i % 2); };
    T* const q = vector(6);
    const Lanczos start;
    machine_.workspace().put(lanczos, &start, sizeof start);
    clear(4);
    machine_.run(Weigh<T>{{}, nullptr, r_, v(0)});
    precondition_(v(0), z(0));
    machine_.run(MinresNorm<T>{{s}, lanczos, v(0), z(0)});
    return repeat(INT64_MAX, 8, [&](Index i) {
      machine_.multiply(z(i), q, MinresDiagonal<T>{{s}, lanczos, z(i), q});
      machine_.run(MinresNext<T>{{s}, lanczos, q, v(i), v(i + 1)});
      precondition_(v(i + 1), z(i + 1));
      machine_.run(MinresNorm<T>{{s}, lanczos, v(i + 1), z(i + 1)});
      machine_.run(MinresUpdate<T>{{s}, lanczos, z(i), v(i + 1), w(i), w(i + 1), x_, r_});
    });
  }

  Scalars<T> bicgstab() {
    Scalars<T>* const s = scalars_.get();
    T* const shadow = vector(0);
    T* const p = vector(1);
    T* const v = vector(2);
    T* const y = vector(3);
    T* const z = vector(4);
    T* const t = vector(5);
    machine_.run(BicgStart<T>{{s}, m_, r_, shadow, p, y});
    return repeat(INT64_MAX, 8, [&](Index) {
      if (m_ == nullptr) precondition_(p, y);
      machine_.multiply(y, v, StepLength<T>{{s}, shadow, v});
      machine_.run(BicgHalfStep<T>{{s}, m_, v, r_, z});
      if (m_ == nullptr) precondition_(r_, z);
      machine_.multiply(z, t, BicgOmega<T>{{s}, t, r_});
      machine_.run(BicgUpdate<T>{{s}, y, z, t, shadow, x_, r_});
      machine_.run(BicgDirection<T>{{s}, m_, r_, v, p, y});
    });
  }

  Scalars<T> gmres(double residual_norm) {
    Scalars<T>* const s = scalars_.get();
    Arnoldi<T>* const arnoldi = arnoldi_.get();
    T* const z = vector(Arnoldi<T>::kRestart + 1);
    machine_.run(GmresTurn<T>{{}, arnoldi, residual_norm}, 0);
    const Scalars<T> end = repeat(Arnoldi<T>::kRestart, 5, [&](Index j) {
      machine_.run(GmresNormalise<T>{{s}, arnoldi, j == 0 ? r_ : vector(j), vector(j)});
      precondition_(vector(j), z);
      GmresOrthogonalise<T> pass{{s}, arnoldi, vector(0), machine_.rows(), static_cast<int>(j), 0};
      machine_.multiply(z, vector(j + 1), pass);
      while (pass.next++ <= j) machine_.run(pass);
    });
    machine_.run(GmresTurn<T>{{}, arnoldi, 0}, 0);
    machine_.run(GmresCombine<T>{{}, arnoldi, vector(0), machine_.rows(), r_});
    precondition_(r_, z);
    machine_.run(Weigh<T>{{}, nullptr, z, x_, true});
    return end;
  }

  const Machine<T>& machine_;
  Method method_;
  std::function<void(const T*, T*)> precondition_;
  const T* m_;
  T* x_;
  T* r_;
  Observer observer_;
  Index seen_ = 0;
  std::shared_ptr<T> vectors_;
  std::shared_ptr<Scalars<T>> scalars_;
  std::shared_ptr<Lanczos> lanczos_;
  std::shared_ptr<Arnoldi<T>> arnoldi_;
};

}  // namespace gpukit
