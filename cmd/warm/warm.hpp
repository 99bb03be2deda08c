// `gpukit warm` is three kinds of process. The supervisor runs the program and owns the socket. The worker holds the
// GPU and runs jobs; it is a process of its own because only a new process recovers from a GPU fault. A caller is any
// gpukit beneath the program: it sends its command line and its standard streams, and waits for the exit code.
#pragma once

#include "cmd/process.hpp"

namespace gpukit::warm {

// The program, if these words are a well-formed `warm` command.
std::optional<Words> program_of(const Words& words);

// Returns the program's exit code, or dies of its signal.
int supervise(const Components& components, const Words& program);

// The worker's life. `control` leads to the supervisor, whose end of it closes when the program has ended.
[[noreturn]] void serve(const Components& components, int listener, int control, const std::string& socket_path);

// The job's exit code; nothing if no worker takes it, and the caller must run it itself.
std::optional<int> hand_over(const Words& words);

// What a worker tells its supervisor.
constexpr char kRetiring = 'R';   // it takes no more jobs, and another should start
constexpr char kFinishing = 'F';  // it stays for jobs that the program left running

}  // namespace gpukit::warm
