// What passes over the socket: a Call with three descriptors; then kAccepted, or the end; then the exit code.
#pragma once

#include <sys/un.h>

#include <array>
#include <map>

#include "cmd/session.hpp"
#include "lib/io/files/descriptor.hpp"

namespace gpukit::warm {

constexpr const char* kSocketVariable = "GPUKIT_WARM";
constexpr char kAccepted = 'A';

struct Call {
  std::string state;
  std::string folder;
  mode_t umask = 0;
  Words words;
  std::map<std::string, std::string> environment;
  std::array<io::Descriptor, 3> streams;  // filled on arrival
};

// All that must be the same in caller and worker for a job to behave alike in both: the binary, the GPUs that are
// visible, the view of the file system, the groups and the limits.
std::string own_circumstances();

// Nothing if the path is too long for a socket.
std::optional<sockaddr_un> address_of(const std::string& path);

// The process at the other end, if it belongs to this user.
std::optional<pid_t> trusted_peer(int socket);

// Sends this process's standard streams with it.
bool send_call(int socket, const Call& call);
std::optional<Call> receive_call(int socket);

bool send_byte(int socket, char byte);
std::optional<char> receive_byte(int socket);

// The socket and its folder.
void remove_socket(const std::string& path);

}  // namespace gpukit::warm
