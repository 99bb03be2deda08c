// Each job has a thread of its own, and no lock is held while one waits for a pipe, so callers cannot block each other.
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <future>
#include <list>
#include <thread>

#include "cmd/warm/protocol.hpp"
#include "cmd/warm/warm.hpp"

namespace gpukit::warm {
namespace {

struct Connection {
  io::Descriptor socket;
  Job job;
  std::atomic<bool> ended = false;
  std::jthread thread;
};

class Worker {
 public:
  Worker(const Components& components, int listener, int control, std::string socket_path)
      : catalogue_(components.catalogue()),
        runtime_(components.platform()),
        listener_(listener),
        control_(control),
        socket_path_(std::move(socket_path)),
        wake_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {}

  void run() {
    // If there is no GPU, the jobs that need one will say why. The worker may end before the start does.
    std::packaged_task<void()> start([this] { runtime_.card(""); });
    const std::future<void> starting = start.get_future();
    std::thread(std::move(start)).detach();
    while (!runtime_.any_started() && starting.wait_for(std::chrono::milliseconds(1)) != std::future_status::ready) {
    }
    while (accepting_ || !connections_.empty()) wait_and_react();
  }

 private:
  void wait_and_react() {
    constexpr int kIdleMilliseconds = 5000;
    std::vector<pollfd> watched{{wake_.get(), POLLIN}, {control_, POLLIN}, {accepting_ ? listener_ : -1, POLLIN}};
    for (const Connection& connection : connections_)
      watched.push_back({connection.job.cancelled ? -1 : connection.socket.get(), POLLRDHUP});
    if (poll(watched.data(), watched.size(), kIdleMilliseconds) == 0 && connections_.empty()) runtime_.trim();

    auto event = watched.begin() + 3;
    for (Connection& connection : connections_) {
      if ((event++)->revents == 0) continue;
      connection.job.cancelled = true;
      connection.job.temporaries.discard_all();
    }
    eventfd_t wakes = 0;
    eventfd_read(wake_.get(), &wakes);
    connections_.remove_if([](const Connection& connection) { return connection.ended.load(); });
    if (watched[1].revents != 0) {
      part_from_supervisor();
    } else if (watched[2].revents != 0) {
      accept_caller();
    }
  }

  void part_from_supervisor() {
    if (accepting_.exchange(false)) {
      remove_socket(socket_path_);  // in case the supervisor was killed
      shutdown(listener_, SHUT_RDWR);
      // Callers that are already queued find the socket closed, and run by themselves.
      while (io::Descriptor(accept4(listener_, nullptr, nullptr, SOCK_CLOEXEC))) {
      }
    }
    if (running_ > 0) send_byte(control_, kFinishing);
    control_ = -1;
  }

  void accept_caller() {
    if (!accepting_) return;
    io::Descriptor socket(accept4(listener_, nullptr, nullptr, SOCK_CLOEXEC));
    if (!socket) return;
    Connection& connection = connections_.emplace_back();
    connection.socket = std::move(socket);
    ++running_;
    connection.thread = std::jthread([this, &connection] {
      const std::optional<int> code = answer(connection);
      // The next job, which may come the moment this one's caller ends, must find another worker.
      if (runtime_.poisoned() && accepting_.exchange(false)) send_byte(control_, kRetiring);
      --running_;
      if (code) send_byte(connection.socket.get(), static_cast<char>(*code));
      connection.ended = true;
      eventfd_write(wake_.get(), 1);
    });
  }

  // The caller's streams are closed on return, so that whoever reads them sees their end when the caller exits.
  std::optional<int> answer(Connection& connection) {
    const int socket = connection.socket.get();
    const std::optional<pid_t> caller = trusted_peer(socket);
    std::optional<Call> call = caller ? receive_call(socket) : std::nullopt;
    if (!caller || !call || call->state != state_ || runtime_.poisoned() || !send_byte(socket, kAccepted))
      return std::nullopt;
    Job& job = connection.job;
    job.folder = call->folder;
    job.caller = *caller;
    job.umask = call->umask;
    job.input = call->streams[0].get();
    job.output = call->streams[1].get();
    job.errors = call->streams[2].get();
    job.environment = std::move(call->environment);
    return run_command(runtime_, catalogue_, job, call->words);
  }

  const Catalogue catalogue_;
  const std::string state_ = own_circumstances();
  Runtime runtime_;
  int listener_;
  std::atomic<int> control_;
  std::string socket_path_;
  io::Descriptor wake_;
  std::atomic<bool> accepting_ = true;
  std::atomic<int> running_ = 0;
  std::list<Connection> connections_;
};

}  // namespace

void serve(const Components& components, int listener, int control, const std::string& socket_path) {
  umask(0);  // each job applies its caller's
  prepare_to_compute();
  Worker worker(components, listener, control, socket_path);
  worker.run();
  _exit(0);
}

}  // namespace gpukit::warm
