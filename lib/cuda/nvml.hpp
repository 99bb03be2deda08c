// NVIDIA's management library, where it is installed. What it cannot tell is left empty. Private to this folder.
#pragma once

#include "lib/core/facts.hpp"

namespace gpukit::cuda {

bool start_nvml();
Facts nvml_machine();
Facts nvml_card(const std::string& pci_bus_id);
Facts nvml_health(const std::string& pci_bus_id);

}  // namespace gpukit::cuda
