// Tries the candidates in turn, and judges each by the true residual, never by its own recurrence.
#include <utility>

#include "lib/cuda/solver.hpp"
#include "lib/ops/sparse_solve/direct.hpp"
#include "lib/ops/sparse_solve/krylov.hpp"
#include "lib/ops/sparse_solve/least_squares.hpp"
#include "lib/ops/sparse_solve/watchers.hpp"
#include "lib/primitives/strided_copy.hpp"

namespace gpukit {
namespace {

// Thrown through an iteration to end it.
struct Outpaced {
  Index iteration;
};

template <class T>
class Solver {
 public:
  Solver(const SolveProblem& problem, const Variant& variant, const Run& run, const EarlyOrdering* early)
      : problem_(problem),
        early_(early),
        settings_(problem.settings()),
        run_(run),
        machine_(run.input(0), factorises(variant) ? Backend::kKernel : variant.backend, run.workspace),
        system_(problem, machine_, run) {
    const auto may_use = [&](Backend backend) { return std::ranges::count(settings_.backends, backend) > 0; };
    SolveSettings wish = settings_;
    if (factorises(variant)) wish.method = Method::kDirect;
    means_ = {!variant.on_gpu() || may_use(Backend::kCpu),
              factorises(variant) || (variant.on_gpu() && may_use(Backend::kLibrary)), variant.on_gpu()};
    if (variant.library == Library::kCusolver) {
      means_.cpu = false;
      candidates_ = {{.method = Method::kDirect, .reason = "asked for", .where = Factorising::kDensely}};
    } else {
      candidates_ = candidates_for(system_.traits(), wish, means_);
    }
  }

  void solve() {
    journal_.emplace(settings_, run_);
    bool solved = true;
    std::optional<double> error;
    for (Index side = 0; side < problem_.sides() && (solved || settings_.keep_partial); ++side) {
      system_.take_side(side);
      Attempt attempt = solve_side();
      attempt.one_of_many |= attempt.converged && system_.has_empty_rows();
      solved &= attempt.converged;
      if (attempt.converged || settings_.keep_partial)
        attempt.errors = system_.store(attempt.converged).value_or(attempt.errors);
      if (attempt.converged && !system_.has_b()) error = system_.largest(system_.x(), 1);
      journal_->conclude(attempt);
      if (attempt.candidate->method == Method::kDirect)
        run_.result.variant =
            std::array{"threaded", "cudss", "dense"}.at(static_cast<size_t>(attempt.candidate->where));
    }
    run_.workspace.wait();
    journal_->report(problem_.single_precision(), error);
    if (solved) return;
    if (!settings_.keep_partial) fail(ErrorKind::kAnswer, "{}", journal_->failure(means_.cpu));
    run_.result.shortfall = journal_->failure(means_.cpu);
  }

 private:
  // Begins with the candidate that served the last side. Leaves the best iterate in x.
  Attempt solve_side() {
    Attempt best{&candidates_[current_]};
    std::shared_ptr<T> best_x;
    for (size_t i = current_; i < candidates_.size(); ++i) {
      const std::optional<Attempt> attempt = try_out(candidates_[i], i + 1 == candidates_.size());
      if (!attempt) continue;
      journal_->close(*attempt);
      current_ = i;
      if (attempt->converged) return *attempt;
      if (!best_x || attempt->worst_residual() < best.worst_residual()) {
        best = *attempt;
        best_x = best_x ? best_x : machine_.vectors(1);
        machine_.run(Weigh<T>{{}, nullptr, system_.x(), best_x.get()});
      }
      // cuDSS pivots too little for its word on that to be the last.
      if (attempt->singular && candidates_[i].where != Factorising::kOnCard) break;
    }
    // Without a finite iterate, the best is the first guess.
    if (std::isfinite(best.errors.residual)) {
      machine_.run(Weigh<T>{{}, nullptr, best_x.get(), system_.x()});
    } else {
      system_.load_first_guess();
    }
    run_.workspace.wait();
    return best;
  }

  std::optional<Attempt> try_out(const Candidate& candidate, bool last) {
    system_.load_first_guess();
    if (system_.b_squares() == 0)
      return Attempt{.candidate = &candidate, .errors = {}, .converged = true, .ending = "was not needed", .error = 0};
    if (outpaced_ && candidate.method != Method::kDirect) return std::nullopt;
    if (candidate.where == Factorising::kOnCard) outpaced_ = false;  // should it fail, iteration has its chance again
    try {
      return candidate.method == Method::kDirect ? factorise(candidate, last) : iterate(candidate);
    } catch (const Declined&) {
      if (candidates_.size() == 1) throw;
      if (candidate.where == Factorising::kOnCard) give_up_card();
      return Attempt{.candidate = &candidate, .ending = "could not be done by its library"};
    } catch (...) {
      if (current_error().kind() != ErrorKind::kMemory || candidates_.size() == 1) throw;
      if (candidate.where == Factorising::kOnCard) give_up_card();
      return Attempt{.candidate = &candidate, .ending = "ran out of memory"};
    }
  }

  [[nodiscard]] bool is_solved(const Errors& errors, double largest_excused) const {
    const double residual = std::max(errors.residual, errors.scaled_residual);
    return residual <= settings_.tolerance || (errors.backward <= kRoundingLevel && residual <= largest_excused);
  }

  std::optional<Attempt> factorise(const Candidate& candidate, bool last) {
    const bool on_card = candidate.where == Factorising::kOnCard;
    if (on_card && (card_is_out_ || !can_factorise_on_card()) && !last) return std::nullopt;
    if (machine_.entries() > kMostFactorisedEntries && !candidate.dense()) {
      if (!last) return std::nullopt;
      return Attempt{.candidate = &candidate, .factorisation = "sparse factorisation", .ending = "would be too large"};
    }
    run_.workspace.wait();
    preconditioner_.reset();
    Direct<T>& method = direct(candidate.where);
    if (method.found_singular()) return solve_singular(method, singular_attempt_);
    if (!method.affordable(candidate)) {
      if ((!last && !on_card) || method.tried()) return std::nullopt;
      Attempt refused{.candidate = &candidate,
                      .factorisation = "sparse factorisation",
                      .ending = fmt::format("would need at least {} of {}memory, where {} can be had",
                                            describe_bytes(method.forecast(HUGE_VAL).bytes), on_card ? "GPU " : "",
                                            describe_bytes(method.room()))};
      if (on_card) give_up_card();
      return refused;
    }
    run_.workspace.log->progress("factorising");
    Attempt attempt = judge(candidate, method.solve(candidate, run_.workspace.fetch(system_.b(), machine_.rows())));
    if (attempt.singular && system_.has_b() && !candidate.dense())
      attempt = solve_singular(method, singular_attempt_ = attempt);
    if (on_card && !attempt.converged) give_up_card();
    return attempt;
  }

  void give_up_card() {
    card_is_out_ = true;
    on_card_.reset();
  }

  // Returns the failed attempt if this right-hand side has no solution.
  Attempt solve_singular(Direct<T>& method, const Attempt& failed) {
    const std::vector<T> x = method.solve_singular(run_.workspace.fetch(system_.b(), machine_.rows()));
    if (x.empty()) return failed;
    run_.workspace.put(system_.x(), x.data(), machine_.rows() * Index{sizeof(T)});
    Attempt a = failed;
    a.errors = system_.measure();
    if (!(a.worst_residual() <= settings_.tolerance)) return a;
    return {.candidate = failed.candidate,
            .factorisation = failed.factorisation,
            .errors = a.errors,
            .converged = true,
            .one_of_many = true,
            .ending = "found one of many solutions",
            .error = 0};
  }

  Attempt judge(const Candidate& candidate, const typename Direct<T>::Solution& solution) {
    if (solution.x.empty())
      return Attempt{.candidate = &candidate,
                     .factorisation = solution.factorisation,
                     .singular = true,
                     .ending = "met a zero pivot"};
    run_.workspace.put(system_.x(), solution.x.data(), machine_.rows() * Index{sizeof(T)});
    Attempt a{&candidate, solution.factorisation, 0, system_.measure(), solution.sensitivity};
    journal_->record(candidate, 0, a.errors.residual);
    // An estimate on the edge is settled by a residual that no solution would leave.
    a.singular = solution.sensitivity.singular || (solution.sensitivity.of_solution > 1e15 && a.errors.residual > 1e-3);
    a.converged = !a.singular && is_solved(a.errors, HUGE_VAL);
    a.ending = a.singular    ? "finds a condition near 1e16 or more, however it is scaled"
               : a.converged ? "finished"
                             : "was unstable";
    return a;
  }

  Attempt iterate(const Candidate& candidate) {
    if (!preconditioner_ || prepared_->preconditioning != candidate.preconditioning || preconditioner_->diagonal) {
      run_.workspace.wait();
      preconditioner_.reset();
      preconditioner_ = make_preconditioner(machine_, *(prepared_ = &candidate), system_.traits(), settings_);
    }
    LateMovement<T> movement(machine_, system_, settings_.tolerance);
    Pace pace(settings_.tolerance);
    bool watched = true;
    Krylov<T> krylov(machine_, candidate.method, *preconditioner_, system_.x(), system_.r(),
                     [&](Index iteration, double squares, bool current) {
                       if (!watched) return;
                       const double residual = std::sqrt(squares / system_.b_squares());
                       journal_->record(candidate, iteration, residual);
                       if (current) movement.see(residual);
                       if (const auto steps = pace.see(residual); steps && loses(candidate, iteration, *steps))
                         throw Outpaced{iteration};
                     });
    Attempt a{.candidate = &candidate, .errors = system_.measure(), .facts = preconditioner_->facts};
    journal_->record(candidate, 0, a.errors.residual);
    try {
      reduce_residual(krylov, a, settings_.tolerance, candidate.iterations);
    } catch (const Outpaced& outpaced) {
      outpaced_ = !yields_to_jacobi(candidate);
      return {.candidate = &candidate,
              .iterations = outpaced.iteration,
              .errors = system_.measure(),
              .ending = "was slower than factorising",
              .facts = a.facts};
    }
    a.converged = is_solved(a.errors, kLargestExcusedResidual);
    if (!a.converged) return a;
    a.ending = "converged";
    watched = false;
    const double coupling = system_.traits().coupling;
    const bool even = coupling < 0.9 || (coupling < 1.001 && candidate.preconditioning == Preconditioning::kMultigrid &&
                                         a.iterations <= kQuickMultigrid);
    const double rounding = a.errors.growth * 0x1p-52;
    a.error = even ? std::max({movement.error_at(a.errors.residual), a.errors.scaled_residual, rounding})
                   : measure_error(krylov, a);
    return a;
  }

  // A card's Jacobi steps are so cheap that they are worth a try before a moderate factorisation is even analysed.
  [[nodiscard]] bool yields_to_jacobi(const Candidate& candidate) const {
    constexpr Index kModerateEntries = 50000000;
    const std::span later(&candidate + 1, &candidates_.back() + 1);
    return candidate.preconditioning == Preconditioning::kMultigrid && later.size() > 1 &&
           later[1].where == Factorising::kOnCard && !card_is_out_ && machine_.entries() <= kModerateEntries;
  }

  // Whether to give an iteration up for a factorisation that follows it: the card's, or else the CPU's.
  bool loses(const Candidate& candidate, Index steps_taken, double steps_needed) {
    const double step = seconds_per_iteration(system_.traits(), candidate, means_);
    const auto follows = [&](Factorising where) {
      return std::any_of(&candidate, &std::as_const(candidates_).back() + 1, [&](const Candidate& later) {
        return later.method == Method::kDirect && later.where == where;
      });
    };
    const auto loses_to = [&](Factorising where) {
      return follows(where) &&
             is_quicker(where, candidate, step * static_cast<double>(steps_taken), step * steps_needed);
    };
    if (machine_.entries() > kMostFactorisedEntries) return false;
    try {
      if (!card_is_out_ && follows(Factorising::kOnCard)) return loses_to(Factorising::kOnCard);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kMemory && dynamic_cast<const Declined*>(&error) == nullptr) throw;
      give_up_card();
    }
    return loses_to(Factorising::kOnCpu);
  }

  // Convergence often quickens, so the time that is left counts only once a fair share of the other way's has been
  // spent. A forecast takes time too, so a guess comes first.
  bool is_quicker(Factorising where, const Candidate& iteration, double seconds_spent, double seconds_left) {
    const MatrixTraits& traits = system_.traits();
    const bool on_card = where == Factorising::kOnCard;
    const double share = on_card && iteration.preconditioning == Preconditioning::kMultigrid ? 0.25 : 0.1;
    const double guess = seconds_to_factorise(traits, {}, where);
    if (seconds_spent < (on_card ? share : 0.5) * guess || seconds_left < (on_card ? 1 : 1.5) * guess) return false;
    if (on_card && !can_factorise_on_card()) throw Declined("cuDSS is missing.");
    if (on_card && yields_to_jacobi(iteration)) return true;
    if (direct(where).tried()) return false;
    const Forecast forecast = direct(where).forecast(HUGE_VAL);
    if (!direct(where).fits(forecast)) {
      if (on_card) give_up_card();
      return false;
    }
    const double factorising = seconds_to_factorise(traits, forecast, where);
    return seconds_spent >= 0.1 * factorising && seconds_left > factorising;
  }

  const ScaledMatrix<T>& scaled() {
    if (!scaled_) scaled_.emplace(machine_, system_.traits());
    return *scaled_;
  }

  Direct<T>& direct(Factorising where) {
    const bool on_card = where == Factorising::kOnCard;
    std::optional<Direct<T>>& made = on_card ? on_card_ : on_host_;
    if (!made)
      made.emplace(machine_, system_.traits(), scaled(), on_card ? run_.workspace : run_.workspace.on_host(), early_);
    return *made;
  }

  // Goes on until the residual meets `goal`, both as it is and with the rows scaled. A recurrence drifts from the true
  // residual, so the method starts again from that for as long as it gains.
  void reduce_residual(Krylov<T>& krylov, Attempt& a, double goal, Index limit) {
    const double tolerance = std::max(goal, 0x1p-60);
    const double least_gain = a.candidate->method == Method::kGmres ? 1 - 1e-4 : 0.7;
    for (bool gaining = true; gaining && a.iterations < limit && a.worst_residual() > goal;) {
      // Once only the small equations are unmet, the residual has to fall by as much as theirs is too large.
      const bool only_scaled = a.errors.residual <= goal;
      const double squares = only_scaled ? system_.measure(true).squares : a.errors.squares;
      if (squares == 0) break;
      const double target = only_scaled ? squares * std::pow(tolerance / a.errors.scaled_residual / 2, 2)
                                        : tolerance * tolerance * system_.b_squares();
      const Scalars<T> end = krylov.cycle({.iterations = a.iterations,
                                           .limit = limit,
                                           .target = target,
                                           .hopeless = 1e24 * squares,
                                           .residual = squares});
      const Errors before = std::exchange(a.errors, system_.measure());
      gaining = a.errors.residual < least_gain * before.residual ||
                (only_scaled && a.errors.scaled_residual < least_gain * before.scaled_residual);
      a.iterations = end.iterations;
      a.ending = end.status == SolverStatus::kBrokeDown ? "broke down"
                 : a.iterations >= limit                ? "reached the limit"
                                                        : "stalled";
    }
  }

  // A small residual can hide a large error, so that is measured: as the distance to a far better solution. More
  // iteration gives one, or else a cheap factorisation. x is left as it was.
  std::optional<double> measure_error(Krylov<T>& krylov, const Attempt& solved) {
    constexpr double kFurther = 1e-6;  // the residual falls by this much more, or to the level of rounding
    const auto kept = machine_.vectors(1);
    machine_.run(Weigh<T>{{}, nullptr, system_.x(), kept.get()});
    Attempt better = solved;
    const double goal = std::max(kFurther * std::min(solved.worst_residual(), 1e-8), 0x1p-52 * solved.errors.growth);
    reduce_residual(krylov, better, goal, 4 * solved.iterations + 200);
    bool measured = better.worst_residual() <= 16 * goal || better.errors.backward <= kRoundingLevel;
    if (means_.cpu && machine_.entries() <= kMostEntriesToCheck) {
      // Where iteration was slow, even that residual may hide the error.
      if (!measured || better.iterations > machine_.rows() / 2) measured |= solve_directly();
    }
    const auto difference = machine_.vectors(1);
    machine_.run(Rescale<T>{{machine_.results()}, kept.get(), difference.get(), -1});
    machine_.run(Weigh<T>{{}, nullptr, system_.x(), difference.get(), true});
    const double error = system_.largest(difference.get()) / system_.largest(system_.x());
    machine_.run(Weigh<T>{{}, nullptr, kept.get(), system_.x()});
    run_.workspace.wait();
    return measured ? std::optional(error) : std::nullopt;
  }

  // Puts a factorisation's solution into x, if one is cheap and the matrix has one.
  bool solve_directly() {
    if (!second_opinion_)
      second_opinion_.emplace(machine_, system_.traits(), scaled(), run_.workspace.on_host(), nullptr);
    if (!second_opinion_->affordable(kCheapFactorisation)) return false;
    const auto solution =
        second_opinion_->solve(kCheapFactorisation, run_.workspace.fetch(system_.b(), machine_.rows()));
    if (solution.x.empty() || solution.sensitivity.singular) return false;
    run_.workspace.put(system_.x(), solution.x.data(), machine_.rows() * Index{sizeof(T)});
    return true;
  }

  static constexpr Index kQuickMultigrid = 100;  // iterations
  static constexpr Index kMostEntriesToCheck = 3000000;
  static constexpr Candidate kCheapFactorisation{.method = Method::kDirect, .flops = 2e10};

  const SolveProblem& problem_;
  const EarlyOrdering* early_;
  const SolveSettings& settings_;
  const Run& run_;
  Machine<T> machine_;
  System<T> system_;
  std::optional<Journal> journal_;  // of one solve()
  Means means_{};
  std::vector<Candidate> candidates_;
  size_t current_ = 0;
  const Candidate* prepared_ = nullptr;  // whose preconditioner this is
  std::optional<Preconditioner<T>> preconditioner_;
  bool outpaced_ = false;
  std::optional<ScaledMatrix<T>> scaled_;
  std::optional<Direct<T>> on_host_;  // which also serves the dense factorisation
  std::optional<Direct<T>> on_card_;
  bool card_is_out_ = false;  // it lacks cuDSS or memory
  Attempt singular_attempt_;
  std::optional<Direct<T>> second_opinion_;  // which only measures errors
};

// A solver that outlives its run, with its factors or its preconditioner. It refers to its arrays, so it has copies.
template <class T>
class LastingSolver {
 public:
  LastingSolver(const SolveProblem& problem, const Variant& variant, const Run& first)
      : place_(first.workspace),
        matrix_{first.input(0).spec, place_.card, place_.allocate_bytes(first.input(0).spec.value_bytes()),
                first.input(0).csr},
        side_(place_.allocate(first.inputs.back()->spec)),
        solution_(place_.allocate(first.output.spec)),
        names_(first.names.begin(), first.names.end()) {
    copy(first.input(0), matrix_);
    solver_.emplace(problem, variant, run_, nullptr);
  }

  void solve(const Run& run) {
    copy(run.input(1), side_);
    told_ = {};
    solver_->solve();
    copy(solution_, run.output);
    run.result = told_;
  }

 private:
  void copy(const Array& from, Array& to) const {
    copy_strided(from.data(), to.data(), sizeof(T), {{from.spec.stored(), 1, 1}}, place_);
  }

  Workspace place_;
  Array matrix_;
  Array side_;
  Array solution_;
  std::vector<std::string> names_;
  std::array<const Array*, 2> inputs_{&matrix_, &side_};
  StepResult told_;
  Run run_{inputs_, names_, solution_, place_, told_};
  std::optional<Solver<T>> solver_;
};

template <class T>
Step lasting_step(const SolveProblem& problem, const Variant& variant) {
  return [&problem, variant, solver = std::make_shared<std::optional<LastingSolver<T>>>()](const Run& run) {
    (*solver ? **solver : solver->emplace(problem, variant, run)).solve(run);
  };
}

}  // namespace

Step SolveProblem::prepare(const Variant& variant, const Workspace& workspace) const {
  if constexpr (kWithCuda) {
    if (variant.library == Library::kCusparse) cuda::start_sparse(*workspace.stream);
    if (variant.library == Library::kCusolver) cuda::start_solver(*workspace.stream);
  }
  if (keeps_factors_ && !tall() && inputs.size() == 2)
    return (is_complex(output->dtype) ? lasting_step<Complex<double>> : lasting_step<double>)(*this, variant);
  return [this, variant](const Run& run) {
    if (tall()) return solve_least_squares(*this, run);
    const std::shared_ptr<EarlyOrdering> early = std::exchange(early_ordering_, {}).lock();
    if (is_complex(output->dtype)) return Solver<Complex<double>>(*this, variant, run, early.get()).solve();
    Solver<double>(*this, variant, run, early.get()).solve();
  };
}

}  // namespace gpukit
