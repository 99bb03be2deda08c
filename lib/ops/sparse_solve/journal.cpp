#include "lib/ops/sparse_solve/journal.hpp"

namespace gpukit {
namespace {

std::string title_of(const Candidate& candidate) {
  const std::string& method = name_in(method_choices(), candidate.method);
  if (candidate.preconditioning == Preconditioning::kNone) return method;
  return fmt::format("{} with {}", method, name_in(preconditioning_choices(), candidate.preconditioning));
}

std::string story_of(const Attempt& a) {
  std::string story = fmt::format("{} {}", a.title(), a.ending);
  if (std::isfinite(a.errors.residual)) story += fmt::format(" at a residual of {:.1e}", a.errors.residual);
  if (a.errors.scaled_residual > 10 * a.errors.residual)
    story += fmt::format(" ({:.1e} with the rows scaled)", a.errors.scaled_residual);
  return a.iterations > 0 ? fmt::format("{} after {} iterations", story, a.iterations) : story;
}

// A factorisation bounds the error, unless the estimate overflows. An iteration's is measured.
double doubt_of(const Attempt& a) {
  if (!a.sensitivity) return a.error.value_or(0);
  return std::isfinite(a.sensitivity->condition + a.sensitivity->of_solution) ? a.sensitivity->of_solution * 0x1p-52
                                                                              : 1;
}

Facts facts_of(const Attempt& a) {
  Facts facts{{"method", name_in(method_choices(), a.candidate->method)},
              {"precond", name_in(preconditioning_choices(), a.candidate->preconditioning)},
              {"iterations", a.iterations},
              {"residual", a.errors.residual},
              {"backward_error", a.errors.backward},
              {"converged", a.converged}};
  if (!a.factorisation.empty()) facts.emplace_back("factorisation", std::string(a.factorisation));
  if (a.sensitivity) facts.emplace_back("condition", a.sensitivity->condition);
  return facts;
}

}  // namespace

std::string Attempt::title() const { return factorisation.empty() ? title_of(*candidate) : std::string(factorisation); }

void Journal::record(const Candidate& candidate, Index iteration, double residual) {
  if (!settings_.history.empty())
    history_.values.insert(history_.values.end(),
                           {static_cast<double>(attempts_.size() + 1), static_cast<double>(iteration), residual});
  if (since_shown_.seconds() < 0.1) return;
  since_shown_ = {};
  run_.workspace.log->progress(fmt::format("{}: iteration {}, residual {:.1e} of {:g}", title_of(candidate), iteration,
                                           residual, settings_.tolerance));
}

void Journal::close(const Attempt& attempt) {
  run_.workspace.log->progress("");
  run_.workspace.log->detail(fmt::format("{}. It was tried because {}.", story_of(attempt), attempt.candidate->reason));
  attempts_.push_back(attempt);
}

void Journal::conclude(const Attempt& attempt) {
  doubt_ = std::max(doubt_, doubt_of(attempt));
  one_of_many_ |= attempt.one_of_many;
  unmeasured_ |= !attempt.sensitivity && !attempt.error;
  if (worst_.candidate == nullptr ||
      std::pair(!attempt.converged, attempt.errors.residual) > std::pair(!worst_.converged, worst_.errors.residual))
    worst_ = attempt;
}

void Journal::report(bool single_precision, std::optional<double> error) const {
  run_.result.facts = facts_of(worst_);
  if (error) run_.result.facts.emplace_back("error", *error);
  Records attempts;
  for (const Attempt& attempt : attempts_) {
    Facts& facts = attempts.list.emplace_back(facts_of(attempt));
    facts.insert(facts.end(), {{"scaled_residual", attempt.errors.scaled_residual},
                               {"reason", std::string(attempt.candidate->reason)},
                               {"outcome", attempt.ending},
                               {"title", attempt.title()}});
    facts.insert(facts.end(), attempt.facts.begin(), attempt.facts.end());
  }
  run_.result.facts.emplace_back("attempts", attempts);
  if (!settings_.history.empty()) run_.result.facts.emplace_back("history", history_);
  if (worst_.converged) warn(single_precision, error);
}

void Journal::warn(bool single_precision, std::optional<double> error) const {
  const auto note = [this](const std::string& text) { run_.workspace.log->note(text); };
  if (worst_.worst_residual() > settings_.tolerance)
    note(fmt::format("the residual is {:.1e}, which is as small as {} precision allows here.", worst_.worst_residual(),
                     single_precision ? "single" : "double"));
  const double tolerated = std::max(1e-6, 100 * settings_.tolerance);
  if (one_of_many_) {
    note(fmt::format("{} has columns that depend on others, to working precision, so this is one solution among many.",
                     run_.names[0]));
  } else if (unmeasured_) {
    note(
        fmt::format("the residual is small, but {} is too ill-conditioned for iteration to measure the error, so every "
                    "digit of the solution may be wrong. --method direct gives a bound on the error.",
                    run_.names[0]));
  } else if (doubt_ > tolerated) {
    note(fmt::format("{} is ill-conditioned: trust about {} of the solution's largest values.{}", run_.names[0],
                     counted(static_cast<int>(std::max(0.0, std::floor(-std::log10(doubt_)))), "digit"),
                     worst_.candidate->method == Method::kDirect ? "" : " A smaller --tol gives more."));
  } else if (error && *error > 100 * tolerated) {
    note(fmt::format("x is off by up to {:.1e} although the residual is small: {} is ill-conditioned or singular.",
                     *error, run_.names[0]));
  }
}

std::string Journal::failure(bool cpu_allowed) const {
  if (const Attempt& last = attempts_.back(); last.singular) {
    return fmt::format(
        "{} is singular{}: {} {}. Look for equations that repeat others, or unknowns that no equation fixes.",
        run_.names[0], last.sensitivity ? " to working precision" : "", last.title(), last.ending);
  }
  std::vector<std::string> stories;
  for (const Attempt& attempt : attempts_) {
    if (!attempt.converged) stories.push_back(story_of(attempt));
  }
  const bool asked = settings_.method != Method::kAuto || settings_.preconditioning != Preconditioning::kAuto ||
                     settings_.max_iterations || settings_.start;
  return fmt::format("{} was not solved to {:g}: {}. It may be singular. Try {}a larger --max-iterations or --tol{}.",
                     run_.names[0], settings_.tolerance, join(stories, "; "),
                     asked         ? "without --method, --precond, --x0 and --max-iterations, or "
                     : cpu_allowed ? ""
                                   : "--backend auto, which may factorise it on the CPU, or ",
                     settings_.keep_partial ? "" : "; --keep-partial writes the best answer so far");
}

}  // namespace gpukit
