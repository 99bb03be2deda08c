// gpukit-rig is gpukit with parts that a test can steer:
//   RIG_DEVICES=N   replaces CUDA by N fake cards, on which every operation has one "kernel" variant, `fake`;
//   RIG_MEMORY      gives each that many bytes;
//   RIG_JOURNAL     names a file that gets a line "<card> <start|upload|download|close> <bytes>" for each such event;
//   probe           is an operation that copies its input, and misbehaves according to its first value;
//   --script FILE   runs one command a line in one process, for compute-sanitizer.
#pragma once

#include "lib/model/operation.hpp"

namespace gpukit::rig {

std::unique_ptr<Platform> make_fake_platform(int devices);

// False if the device is a real one.
bool poison_if_fake(Device& device);

Declaration declare_probe();

// The same operation, with its CPU code standing in for a kernel. That works because fake memory is host memory.
Declaration on_fake_card(Declaration declaration);

}  // namespace gpukit::rig
