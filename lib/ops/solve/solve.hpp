#pragma once

#include "lib/device/factoriser.hpp"
#include "lib/model/operation.hpp"

namespace gpukit {

// A X = B, in double precision whatever the inputs are, as NumPy solves it.
struct DenseSystem {
  Index equations;
  Index unknowns;
  Index sides;
  double given_epsilon;                     // of the type that A came in
  double largest = 0x1.fffffffffffffp1023;  // value of the type that X leaves in
};

void solve_dense(const DenseSystem& system, Factoriser& factoriser, const Run& run);

Check check_dense(const DenseSystem& system, Inputs originals, const Array& result, const Workers& workers);

}  // namespace gpukit
