// What the user is told of a dense system, whichever method solved it.
#include "lib/ops/solve/solve.hpp"

namespace gpukit {

void fail_as_singular(const DenseSystem& system, const Run& run, std::string_view how) {
  fail(ErrorKind::kAnswer,
       "{} is singular {}. Look for equations that repeat others, or unknowns that no equation fixes.{}", run.names[0],
       how, system.is_single() ? " If its entries are exact, convert it first, with: convert --dtype float64" : "");
}

void report_findings(const DenseSystem& system, const DenseFindings& found, const Run& run) {
  const bool square = system.equations == system.unknowns;
  const Sensitivity& sensitivity = found.sensitivity;
  Facts& facts = run.result.facts;
  facts = {{"method", found.method}, {"residual", found.residual}, {"condition", sensitivity.condition}};
  facts.emplace_back(square ? Facts::value_type("backward_error", found.backward_error)
                            : Facts::value_type("rank", found.rank));
  if (found.refinements) facts.emplace_back("refinements", *found.refinements);

  if (sensitivity.singular)
    fail_as_singular(system, run,
                     fmt::format("to working precision: its condition is about {:.1g}", sensitivity.condition));
  if (!(found.largest <= system.largest) || (square && found.backward_error > 1e-10))
    fail(ErrorKind::kAnswer, "the solution overflows or underflows its type. Scale {}, or ask for --dtype float64.",
         run.names[1]);
  const Index full_rank = std::min(system.equations, system.unknowns);
  const double doubt = sensitivity.of_solution * system.given_epsilon;
  if (found.rank < full_rank) {
    run.workspace.log->note(fmt::format("{} has rank {} of {}, so there are many solutions, and this is the shortest.",
                                        run.names[0], found.rank, full_rank));
  } else if (sensitivity.of_solution >= system.limits().harmless) {
    run.workspace.log->note(fmt::format(
        "{} is ill-conditioned, at about {:.1g}. Its rounding may leave only {} of the solution right.", run.names[0],
        sensitivity.condition, counted(static_cast<int>(std::max(0.0, std::floor(-std::log10(doubt)))), "digit")));
  }
}

}  // namespace gpukit
