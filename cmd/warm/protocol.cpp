#include "cmd/warm/protocol.hpp"

#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "lib/core/config.hpp"

namespace gpukit::warm {
namespace {

// The first message of a call: the length of the rest, and the descriptors.
struct Opening {
  std::uint32_t length = 0;
  iovec data{&length, sizeof length};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(3 * sizeof(int))> control{};
  msghdr message{.msg_iov = &data, .msg_iovlen = 1, .msg_control = control.data(), .msg_controllen = control.size()};
};

// Repeats `move` until all bytes have passed.
template <class Move>
bool move_all(size_t size, const Move& move) {
  for (size_t done = 0; done < size;) {
    const ssize_t count = move(done);
    if (count == 0 || (count < 0 && errno != EINTR)) return false;
    if (count > 0) done += static_cast<size_t>(count);
  }
  return true;
}

bool send_all(int socket, std::string_view bytes) {
  return move_all(bytes.size(),
                  [&](size_t done) { return send(socket, &bytes[done], bytes.size() - done, MSG_NOSIGNAL); });
}

bool receive_all(int socket, std::string& bytes) {
  return move_all(bytes.size(), [&](size_t done) { return recv(socket, &bytes[done], bytes.size() - done, 0); });
}

}  // namespace

std::string own_circumstances() {
  std::string text = kVersion;
  for (const char* path : {"/proc/self/exe", "/proc/self/ns/mnt", "/proc/self/ns/pid", "/"}) {
    if (struct stat facts{}; stat(path, &facts) == 0) text += fmt::format(" {}:{}", facts.st_dev, facts.st_ino);
  }
  for (const char* name : {"CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER", "SLURM_JOB_GPUS", "SLURM_STEP_GPUS"}) {
    if (const char* const value = std::getenv(name)) text += fmt::format(" {}={}", name, value);
  }
  for (const auto resource : {RLIMIT_AS, RLIMIT_FSIZE}) {
    if (rlimit limit{}; getrlimit(resource, &limit) == 0) text += fmt::format(" {}", limit.rlim_cur);
  }
  return text + fmt::format(" {}", getegid());
}

std::optional<sockaddr_un> address_of(const std::string& path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.size() >= sizeof address.sun_path) return std::nullopt;
  path.copy(address.sun_path, path.size());
  return address;
}

std::optional<pid_t> trusted_peer(int socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0 || peer.uid != geteuid() || peer.pid == 0)
    return std::nullopt;
  return peer.pid;
}

// The fields are strings that end in NUL, which no word, path or variable can hold.
bool send_call(int socket, const Call& call) {
  Words fields{call.state, call.folder, std::to_string(call.umask), std::to_string(call.words.size())};
  fields.insert(fields.end(), call.words.begin(), call.words.end());
  for (const auto& [name, value] : call.environment) fields.insert(fields.end(), {name, value});
  std::string body;
  for (const std::string& field : fields) body.append(field).push_back('\0');

  Opening opening{static_cast<std::uint32_t>(body.size())};
  constexpr std::array kStreams{0, 1, 2};
  cmsghdr* const rights = CMSG_FIRSTHDR(&opening.message);
  *rights = {.cmsg_len = CMSG_LEN(sizeof kStreams), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
  std::memcpy(CMSG_DATA(rights), kStreams.data(), sizeof kStreams);
  return sendmsg(socket, &opening.message, MSG_NOSIGNAL) == sizeof opening.length && send_all(socket, body);
}

std::optional<Call> receive_call(int socket) {
  constexpr std::uint32_t kLongest = 64U << 20U;
  Opening opening;
  const ssize_t count = recvmsg(socket, &opening.message, MSG_CMSG_CLOEXEC | MSG_WAITALL);
  const cmsghdr* const rights = count > 0 ? CMSG_FIRSTHDR(&opening.message) : nullptr;
  if (rights == nullptr || rights->cmsg_type != SCM_RIGHTS) return std::nullopt;
  Call call;
  std::array numbers{-1, -1, -1};
  std::memcpy(numbers.data(), CMSG_DATA(rights), std::min(sizeof numbers, rights->cmsg_len - CMSG_LEN(0)));
  for (size_t i = 0; i < numbers.size(); ++i) call.streams.at(i) = io::Descriptor(numbers.at(i));
  if (count != sizeof opening.length || numbers.back() < 0 || opening.length > kLongest) return std::nullopt;

  std::string body(opening.length, '\0');
  if (!receive_all(socket, body)) return std::nullopt;
  size_t at = 0;
  const auto next = [&] {
    std::string field = at < body.size() ? &body[at] : "";
    at += field.size() + 1;
    return field;
  };
  call.state = next();
  call.folder = next();
  call.umask = static_cast<mode_t>(to_index(next()).value_or(0));
  for (Index words = to_index(next()).value_or(0); words > 0 && at < body.size(); --words) call.words.push_back(next());
  while (at < body.size()) {
    std::string name = next();
    call.environment.emplace(std::move(name), next());
  }
  return call;
}

bool send_byte(int socket, char byte) { return send_all(socket, {&byte, 1}); }

std::optional<char> receive_byte(int socket) {
  std::string byte(1, '\0');
  return receive_all(socket, byte) ? std::optional(byte[0]) : std::nullopt;
}

void remove_socket(const std::string& path) {
  unlink(path.c_str());
  rmdir(path.substr(0, path.rfind('/')).c_str());
}

}  // namespace gpukit::warm
