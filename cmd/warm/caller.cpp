// A caller handles no signal. It dies as it would alone, and the worker sees the socket close and cancels the job.
#include <sys/socket.h>
#include <sys/stat.h>

#include <cstdlib>
#include <filesystem>

#include "cmd/warm/protocol.hpp"
#include "cmd/warm/warm.hpp"

namespace gpukit::warm {

std::optional<int> hand_over(const Words& words) {
  const char* const path = std::getenv(kSocketVariable);
  const auto address = path != nullptr ? address_of(path) : std::nullopt;
  if (!address) return std::nullopt;
  const io::Descriptor link(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (connect(link.get(), reinterpret_cast<const sockaddr*>(&*address), sizeof *address) != 0 ||
      !trusted_peer(link.get()))
    return std::nullopt;

  std::error_code folder_gone;
  const Call call{own_circumstances(), std::filesystem::current_path(folder_gone), umask(0), words, read_environment()};
  umask(call.umask);
  if (folder_gone || !send_call(link.get(), call) || receive_byte(link.get()) != kAccepted) return std::nullopt;
  if (const auto code = receive_byte(link.get())) return *code;

  // The job may have used up its input or written part of its output, so it cannot simply be run again.
  Job job;
  Console(job).error("the process of gpukit warm ended while it ran this job. Run the job again.");
  return 1;
}

}  // namespace gpukit::warm
