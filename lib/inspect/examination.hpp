// doctor's first half: trials that make facts, and no verdicts.
#pragma once

#include "lib/inspect/bandwidth.hpp"

namespace gpukit {

// A trial that ran has the fact of its name: empty text, or what went wrong.
using Tell = std::function<void(const Facts&)>;

// The trials "kernel", "round_trip" and "copies", with the rates and the card's readings under load.
void try_card(Platform& platform, const Subject& card, const Tell& tell);

// The trials "memory_test" and "products", half the time each, with readings under load again.
void stress_card(Platform& platform, const Subject& card, double seconds, const Tell& tell);

}  // namespace gpukit
