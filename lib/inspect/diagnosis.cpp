#include "lib/inspect/diagnosis.hpp"

#include <fmt/core.h>

#include "lib/core/text.hpp"
#include "lib/device/gpu_causes.hpp"
#include "lib/inspect/peaks.hpp"

namespace gpukit {
namespace {

using enum Verdict;

constexpr const char* kDrain = "Keep jobs off this GPU, look in dmesg for Xid lines, and reset or replace it.";

Finding untold() { return {kSkipped, "NVML does not tell"}; }

Finding driver(const Facts& machine) {
  if (number_in(machine, "cuda_status") == 0) {
    const std::string release = text_in(machine, "driver_release");
    return {kPassed, fmt::format("{}CUDA {}", release.empty() ? "" : "release " + release + ", ",
                                 text_in(machine, "cuda_driver_version"))};
  }
  if (find_fact(machine, "built_with_cuda") == Fact()) return {kSkipped, "it was not reached"};
  const Cause cause = cause_of(machine);
  return {kFailed, cause.finding, cause.remedy, cause.name};
}

Finding count(const Facts& machine, const Expectations& expected) {
  const double seen = number_in(machine, "device_count");
  if (!(seen > 0)) return {kSkipped, "CUDA has not started"};
  const double installed = std::fmax(number_in(machine, "pci_cards"), number_in(machine, "nvml_cards"));
  const bool chosen = find_fact(machine, "visible_devices") != Fact();
  const std::string detail =
      fmt::format("CUDA sees {:g}{}{}", seen, installed > seen ? fmt::format(" of the machine's {:g}", installed) : "",
                  chosen ? fmt::format(", under CUDA_VISIBLE_DEVICES='{}'", text_in(machine, "visible_devices")) : "");
  if (!expected.gpus || seen == static_cast<double>(*expected.gpus)) return {kPassed, detail};
  return {kFailed, fmt::format("{}, but {} were expected", detail, *expected.gpus),
          "Check what the job was given, and dmesg for a card that has fallen off the bus."};
}

Finding libraries(const Facts& machine) {
  const Fact list = find_fact(machine, "libraries");
  if (!std::holds_alternative<Records>(list) || list == Fact(Records())) return {kSkipped, "none was looked for"};
  std::vector<std::string> found;
  std::vector<std::string> missing;
  for (const Facts& library : std::get<Records>(list).list)
    (text_in(library, "path").empty() ? missing : found).push_back(text_in(library, "name"));
  // No toolkit comes with cuDSS, so its absence is no fault.
  const std::string cudss =
      std::erase(missing, "cuDSS") == 0
          ? ""
          : ". To factorise sparse matrices on the GPU, pip install nvidia-cudss-cu13 (-cu12 for CUDA "
            "12), and add the folder of libcudss.so.1 to LD_LIBRARY_PATH";
  if (missing.empty()) return {kPassed, "found " + join(found, ", ") + cudss};
  const std::string opening = found.empty() ? "found none of " : "found " + join(found, ", ") + ", but not ";
  return {kWarning, opening + join(missing, ", ") + cudss,
          "gpukit's own kernels work without NVIDIA's libraries. To use one, add its folder to LD_LIBRARY_PATH."};
}

Finding trial_named(const Facts& card, std::string_view name, const std::string& success, const char* remedy = kDrain) {
  if (find_fact(card, name) == Fact()) return {kSkipped, "it did not run"};
  const std::string fault = text_in(card, name);
  return fault.empty() ? Finding{kPassed, success} : Finding{kFailed, fault, remedy};
}

Finding link(const Facts& card) {
  if (find_fact(card, "h2d_gb_per_s") == Fact()) return {kSkipped, "the link was not put under load"};
  if (std::isnan(number_in(card, "pcie_generation") + number_in(card, "pcie_width"))) return untold();
  if (number_in(card, "new_pcie_replays") > 0)
    return {
        kWarning,
        fmt::format("{}; {:g} packets had to be sent again", describe_link(card), number_in(card, "new_pcie_replays")),
        "Reseat the card, and check its riser."};
  if (!link_is_degraded(card)) return {kPassed, describe_link(card) + " under load"};
  return {kWarning, describe_link(card) + ", under load",
          "Unless its slot is that narrow, reseat the card, and check its riser and the BIOS."};
}

Finding bandwidth(const Facts& card, const Expectations& expected) {
  const double up = number_in(card, "h2d_gb_per_s");
  const double down = number_in(card, "d2h_gb_per_s");
  Finding finding = trial_named(card, "copies", fmt::format("{:.1f} GB/s to the card and {:.1f} from it", up, down));
  if (finding.verdict != kPassed) return finding;
  const Appraisal appraisal = appraise({Direction::kToDevice}, std::min(up, down), card);
  if (appraisal.share < 1)
    finding.detail += fmt::format(", at least {:.0f}% of the link's peak", 100 * appraisal.share);
  if (appraisal.share < 1 && !appraisal.reason.empty())
    finding = {kWarning, finding.detail + ": " + appraisal.reason, "gpukit bandwidth measures more."};
  if (std::min(up, down) < expected.gb_per_s.value_or(0))
    finding = {kFailed, fmt::format("{}; {:g} were expected", finding.detail, expected.gb_per_s.value_or(0)),
               "Check the link, and what else is copying."};
  return finding;
}

Finding ecc(const Facts& card) {
  const double errors = number_in(card, "uncorrected_ecc_errors");
  if (errors > 0) return {kFailed, fmt::format("{:g} uncorrected since the driver was loaded", errors), kDrain};
  if (find_fact(card, "ecc_enabled") == Fact(false)) return {kSkipped, "ECC is off"};
  return errors == 0 ? Finding{kPassed, "none uncorrected"} : untold();
}

Finding remapping(const Facts& card) {
  if (holds(card, "remapping_failed"))
    return {kFailed, "a bad row of memory could not be replaced", "Have the card replaced."};
  if (holds(card, "remapping_pending"))
    return {kFailed, "a bad row of memory waits to be replaced", "Reset the GPU, or reboot."};
  return find_fact(card, "remapping_pending") == Fact() ? untold() : Finding{kPassed, "none pending"};
}

Finding slowdown(const Facts& card) {
  if (holds(card, "thermal_slowdown"))
    return {kFailed, "the card is too hot for its clocks", "Check its fans and the airflow."};
  if (holds(card, "power_brake"))
    return {kFailed, "the power supply is braking the card", "Check the supply and its cables."};
  if (holds(card, "hardware_slowdown"))
    return {kWarning, "the hardware has cut its clocks", "If it stays so, check the cooling and the power."};
  if (holds(card, "thermal_regulation"))
    return {kWarning, "the driver trims the clocks to keep the card cool", "Better airflow would make it faster."};
  return find_fact(card, "hardware_slowdown") == Fact() ? untold() : Finding{kPassed, "none by heat or a power brake"};
}

}  // namespace

Diagnosis diagnose(const Examination& examination, const Expectations& expected) {
  Diagnosis diagnosis;
  const Facts& machine = examination.machine;
  std::optional<Index> index;
  const auto add = [&](std::string_view check, Finding finding) {
    finding.check = check;
    finding.card = index;
    diagnosis.findings.push_back(std::move(finding));
  };
  add("driver", driver(machine));
  add("gpus", count(machine, expected));
  add("libraries", libraries(machine));
  if (const std::string ended = text_in(machine, "ended"); !ended.empty()) {
    std::string during = text_in(machine, "busy_with");
    for (const Facts& card : examination.cards) {
      if (const std::string work = text_in(card, "busy_with"); !work.empty())
        during = fmt::format("{} on GPU {:g}", work, number_in(card, "index"));
    }
    add("response", {kFailed, ended + (during.empty() ? "" : ", at: " + during),
                     "Look in dmesg for Xid lines. A hung driver needs a reboot."});
  }
  for (const Facts& card : examination.cards) {
    index = static_cast<Index>(number_in(card, "index"));
    diagnosis.usable |= find_fact(card, "start") == Fact(std::string());
    add("start", trial_named(card, "start", text_in(card, "name"), ""));
    add("kernel", trial_named(card, "kernel", "its result is right"));
    add("round_trip", trial_named(card, "round_trip", "host to card to card to host, unchanged"));
    add("link", link(card));
    add("bandwidth", bandwidth(card, expected));
    add("ecc", ecc(card));
    add("remapping", remapping(card));
    add("slowdown", slowdown(card));
    if (expected.stress_seconds == 0) continue;
    add("memory_test", trial_named(card, "memory_test",
                                   fmt::format("{}, {:g} times", describe_bytes(number_in(card, "memory_tested_bytes")),
                                               number_in(card, "memory_passes"))));
    add("products", trial_named(card, "products", fmt::format("{:g} are right", number_in(card, "products_checked"))));
  }
  return diagnosis;
}

}  // namespace gpukit
