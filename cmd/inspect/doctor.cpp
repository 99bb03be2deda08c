#include <future>
#include <nlohmann/json.hpp>

#include "cmd/inspect/subjects.hpp"
#include "cmd/inspect/watchdog.hpp"
#include "cmd/reports.hpp"
#include "cmd/usage.hpp"
#include "lib/inspect/diagnosis.hpp"
#include "lib/inspect/examination.hpp"

namespace gpukit {
namespace {

constexpr int kMachine = -1;

// One card after another, since cards may share a link; but all are stressed together, as a job would.
void examine(Session& session, const std::string& device, double stress_seconds, const Send& send) {
  const auto about = [&](int index) -> Tell {
    return [&send, index](const Facts& facts) { send({{"gpu", index}, {"facts", to_json(facts)}}); };
  };
  Platform& platform = session.runtime.platform();
  about(kMachine)({{"busy_with", "starting CUDA"}});
  const Facts machine = platform.survey();
  about(kMachine)(merged(machine, {{"busy_with", Fact()}}));
  about(kMachine)({{"libraries", platform.find_libraries()}});
  if (number_in(machine, "cuda_status") != 0) return;

  std::map<int, Subject> cards;
  for (int i = platform.find_device(device), end = device.empty() ? platform.device_count() : i + 1; i < end; ++i) {
    const Tell tell = about(i);
    tell({{"index", Index{i}}, {"busy_with", "start"}});
    try {
      tell(merged(facts_of(platform, i), platform.health(i)));
      cards.emplace(i, start_subject(session, i));
    } catch (const Error& error) {
      tell({{"start", error.what()}, {"busy_with", Fact()}});
      continue;
    }
    tell({{"start", ""}});
    try_card(platform, cards.at(i), tell);
  }
  std::vector<std::future<void>> stresses;
  for (const auto& [index, card] : cards) {
    if (stress_seconds > 0)
      stresses.push_back(std::async(std::launch::async, stress_card, std::ref(platform), std::cref(card),
                                    stress_seconds, about(index)));
  }
  for (auto& stress : stresses) stress.get();
}

Examination gather(Session& session, const std::string& device, double stress_seconds, double patience) {
  std::map<int, Facts> told;
  const std::string ended = watch_over(
      [&](const Send& send) { examine(session, device, stress_seconds, send); },
      [&](const Json& message) { told[message["gpu"]] = merged(told[message["gpu"]], facts_from(message["facts"])); },
      patience, session.workers(1));
  Examination examination{merged(told[kMachine], {{"ended", ended.empty() ? Fact() : Fact(ended)}})};
  for (const auto& [index, facts] : told) {
    if (index != kMachine) examination.cards.push_back(facts);
  }
  return examination;
}

std::string_view name_of(Verdict verdict) {
  return std::array{"passed", "skipped", "warning", "failed"}.at(static_cast<size_t>(verdict));
}

std::string_view outcome_of(Verdict verdict) {
  return std::array{"passed", "was skipped", "gave a warning", "failed"}.at(static_cast<size_t>(verdict));
}

std::string diagnosis_page(const Examination& examination, const Diagnosis& diagnosis) {
  const std::string library = text_in(examination.machine, "driver_library");
  std::string page = library.empty() ? "No libcuda is loaded\n" : fmt::format("libcuda is {}\n", library);
  for (const Finding& f : diagnosis.findings) {
    if (f.check == "start") page += fmt::format("GPU {}\n", f.card.value_or(0));
    page += fmt::format("  {:<9}{:<13}{}\n", name_of(f.verdict), f.check, f.detail);
    if (!f.remedy.empty()) page += fmt::format("{:<24}{}\n", "", f.remedy);
  }
  return page;
}

Json report_of(const Examination& examination, const Diagnosis& diagnosis, std::string_view status) {
  const auto optional = [](std::string_view text) { return text.empty() ? Json() : Json(text); };
  const auto settled = [](const Facts& facts) {
    Json json = to_json(facts);
    json.erase("busy_with");
    return json;
  };
  Json report = start_report("doctor");
  report["status"] = status;
  for (const Finding& f : diagnosis.findings) {
    report["checks"].push_back({{"check", f.check},
                                {"gpu", f.card ? Json(*f.card) : Json()},
                                {"status", name_of(f.verdict)},
                                {"detail", f.detail},
                                {"cause", optional(f.cause)},
                                {"remedy", optional(f.remedy)}});
  }
  report["machine"] = settled(examination.machine);
  report["devices"] = Json::array();
  for (const Facts& card : examination.cards) report["devices"].push_back(settled(card));
  return report;
}

void doctor(Session& session, const Words& words) {
  Expectations expected;
  std::string device;
  Index patience = 30;
  bool strict = false;
  bool json = false;
  bool quiet = false;
  Usage usage{.name = "doctor",
              .arguments = "[OPTIONS]",
              .summary = std::string(kDoctor.summary),
              .examples = {"doctor", "doctor --min-bandwidth 1 --stress 1 --json"}};
  Options& options = usage.add_group("Options");
  options.text("--device", "D", device, "One GPU, by CUDA index, UUID or PCI bus id. Default: all.");
  options.count("--expect-gpus", expected.gpus, 1, 4096, "Fail unless CUDA sees exactly N GPUs.");
  options.value("--min-bandwidth", "GB/S", expected.gb_per_s, parse_non_negative,
                "Fail if pinned copies to or from a GPU are slower.");
  options.value("--stress", "SECONDS", expected.stress_seconds, parse_non_negative,
                "Also test the free memory and matrix products for this long, on all GPUs at once.");
  options.flag("--strict", strict, "Fail also if a check warns or is skipped.");
  options.count("--timeout", patience, 1, 86400, "The seconds that any one step may take. Default: 30.");
  options.flag("--json", json, "Give one JSON report, with all the facts.");
  options.flag("-q,--quiet", quiet, "Say nothing but errors.");
  if (const Words rest = parse_words(usage, words); !rest.empty())
    refuse("this command takes no input, but was given {}.", rest[0]);

  const Examination examination = gather(session, device, expected.stress_seconds, static_cast<double>(patience));
  const Diagnosis diagnosis = diagnose(examination, expected);
  const auto worst = std::ranges::max_element(diagnosis.findings, {}, &Finding::verdict);
  const bool healthy = worst->verdict < (strict ? Verdict::kSkipped : Verdict::kFailed);
  const auto count = [&](Verdict verdict) {
    return std::ranges::count(diagnosis.findings, verdict, &Finding::verdict);
  };
  const std::string_view status = healthy ? "healthy" : diagnosis.usable ? "unhealthy" : "no usable GPU";
  Json report = report_of(examination, diagnosis, status);
  const Error error(diagnosis.usable ? ErrorKind::kAnswer : ErrorKind::kNoGpu,
                    healthy ? ""
                            : fmt::format("{}: the check '{}' {}{}.", status, worst->check, outcome_of(worst->verdict),
                                          worst->card ? fmt::format(" on GPU {}", *worst->card) : ""));
  if (!healthy) report["error"] = to_json(error);
  if (json) {
    print_report(session, report);
  } else if (!quiet) {
    session.console.print(fmt::format("{}Result: {}. {} passed, {} warned, {} failed, {} skipped.\n",
                                      diagnosis_page(examination, diagnosis), status, count(Verdict::kPassed),
                                      count(Verdict::kWarning), count(Verdict::kFailed), count(Verdict::kSkipped)));
  }
  if (!healthy) throw Error(error);
}

}  // namespace

const Command kDoctor{"doctor", "Say whether this machine's GPUs work and, if not, why and what to do.", doctor};

}  // namespace gpukit
