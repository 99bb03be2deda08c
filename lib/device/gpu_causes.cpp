#include "lib/device/gpu_causes.hpp"

#include <fmt/core.h>

namespace gpukit {
namespace {

// The values of cudaError_t, which a build without CUDA has no header for.
enum Status : std::uint16_t {
  kNoMemory = 2,
  kStub = 34,
  kOldDriver = 35,
  kUnavailable = 46,
  kInvalidFunction = 98,
  kNoDevice = 100,
  kNoImage = 209,
  kNewPtx = 222,
  kNotReady = 802,
  kMismatch = 803,
  kCompatUnsupported = 804,
  kUnknown = 999,
};

Cause without_a_driver(const Facts& machine, bool old) {
  const std::string library = text_in(machine, "driver_library");
  const std::string claimant = text_in(machine, "pci_driver");
  const bool module = holds(machine, "kernel_module_loaded");
  if (holds(machine, "wsl") && !library.empty() && !library.starts_with("/usr/lib/wsl/"))
    return {"wsl_driver", fmt::format("{} is a Linux driver's, which WSL cannot use.", library),
            "Remove that driver, and keep only the one of Windows."};
  if (number_in(machine, "pci_cards") > 0 && !module)
    return {"no_module",
            fmt::format("there is an NVIDIA card, but NVIDIA's kernel module is not loaded{}.",
                        claimant.empty() ? "" : fmt::format(": {} holds the card", claimant)),
            "Install the driver, or rebuild its module for this kernel; sign it under Secure Boot; blacklist nouveau."};
  if (library.empty())
    return {"no_library", "NVIDIA's driver library, libcuda.so.1, is not installed.",
            "Install the driver; in a container, pass --gpus all or --nv; on a cluster, ask for a GPU node."};
  if (old && !(number_in(machine, "cuda_driver_version") > 0))
    return {"broken_library", fmt::format("{} is not a working driver library.", library), "Reinstall the driver."};
  if (old)
    return {"old_driver",
            fmt::format("the driver supports CUDA {}, but this build needs {}.",
                        text_in(machine, "cuda_driver_version"), text_in(machine, "cuda_runtime_version")),
            fmt::format("Update the driver to release {} or later, or build with an older toolkit.",
                        number_in(machine, "cuda_runtime_version") >= 13 ? 580 : 525)};
  if (find_fact(machine, "visible_devices") != Fact() && number_in(machine, "nvml_cards") != 0)
    return {"hidden",
            fmt::format("CUDA_VISIBLE_DEVICES is '{}', which selects no GPU.", text_in(machine, "visible_devices")),
            "Correct it or unset it."};
  if (number_in(machine, "mig_cards") > 0)
    return {"no_mig_instance", "a card is in MIG mode, and has no instance that this process may use.",
            "Create one with nvidia-smi mig -cgi PROFILE -C, or turn MIG off."};
  if (!module)
    return {"no_card", "the driver's library is installed, but this machine shows no NVIDIA card.",
            "On a cluster, ask for a GPU node."};
  return {"no_access", "the driver shows this process no GPU.",
          "Check nvidia-smi, the permissions of /dev/nvidia*, and that the job or container was given a GPU."};
}

Cause mismatch(const Facts& machine) {
  const std::string library = text_in(machine, "driver_library");
  const std::string module = text_in(machine, "kernel_module_version");
  if (library.find("/compat") != std::string::npos)
    return {"compat_library",
            fmt::format("{} shadows the host's driver library, and does not work with this driver or card.", library),
            "Take its folder off LD_LIBRARY_PATH and out of /etc/ld.so.conf.d."};
  return {"version_mismatch",
          fmt::format("{} does not match the kernel's driver module{}.", library, module.empty() ? "" : ", " + module),
          "Reboot, so that the updated module is loaded."};
}

}  // namespace

Cause cause_of(const Facts& machine) {
  if (find_fact(machine, "built_with_cuda") == Fact(false))
    return {"no_cuda_build", "this gpukit was built without CUDA.", "Install the CUDA toolkit and build it again."};
  const std::string holders = text_in(machine, "holders");
  const Fact status = find_fact(machine, "cuda_status");
  switch (std::holds_alternative<Index>(status) ? std::get<Index>(status) : 0) {
    case kStub:
      return {"stub_library",
              fmt::format("{} is the toolkit's stub, not a driver.", text_in(machine, "driver_library")),
              "Take its folder off LD_LIBRARY_PATH."};
    case kOldDriver: return without_a_driver(machine, true);
    case kNoDevice: return without_a_driver(machine, false);
    case kNotReady:
      return {"no_fabric", "the NVSwitch fabric is not ready.",
              "Install the fabric manager of the driver's version, and start it."};
    case kMismatch:
    case kCompatUnsupported: return mismatch(machine);
    case kUnknown:
      return {"no_uvm",
              holds(machine, "uvm_device") ? "the driver failed to start, as it does after a suspend."
                                           : "/dev/nvidia-uvm is missing.",
              "Reload that module: rmmod nvidia_uvm; modprobe nvidia_uvm. A container needs the device passed in."};
    case kUnavailable:
      return {"exclusive",
              fmt::format("the GPU's compute mode admits no further process{}.",
                          holders.empty() ? "" : ", and it is held by " + holders),
              "Wait for its process, or change the mode with nvidia-smi -c."};
    case kNoMemory:
      return {"no_memory",
              fmt::format("there is too little memory to start CUDA{}.",
                          holders.empty() ? "" : "; the GPU is used by " + holders),
              "nvidia-smi shows what fills the card; also check ulimit -v."};
    case kInvalidFunction:
    case kNoImage:
    case kNewPtx:
      return {
          "no_code",
          fmt::format("this build has code for the architectures {}, and the card or its driver can run none of it.",
                      text_in(machine, "architectures")),
          "Build on this machine or with ARCH set, or update the driver."};
    default: return {"other", text_in(machine, "cuda_error") + ".", "Check nvidia-smi, and dmesg for Xid lines."};
  }
}

}  // namespace gpukit
