#include "daemon/cache/store/worker_spawner.h"

#include <poll.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <thread>

#include "common/error.h"
#include "common/units.h"
#include "daemon/cache/store/store_worker.h"

namespace preheat::daemon::cache {
namespace {

/// A part of a pack, or the listing of a very full directory.
constexpr std::size_t largest_response_bytes = 64 * mebibyte;

/// One byte, with room for a descriptor.
struct DescriptorMessage {
  DescriptorMessage() {
    header.msg_iov = &data;
    header.msg_iovlen = 1;
    header.msg_control = control.data();
    header.msg_controllen = control.size();
  }
  DescriptorMessage(const DescriptorMessage&) = delete;
  DescriptorMessage& operator=(const DescriptorMessage&) = delete;

  char byte = 0;
  iovec data{&byte, 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr header{};
};

bool send_descriptor(int socket, int descriptor) {
  DescriptorMessage message;
  auto* rights = CMSG_FIRSTHDR(&message.header);
  rights->cmsg_len = CMSG_LEN(sizeof descriptor);
  rights->cmsg_level = SOL_SOCKET;
  rights->cmsg_type = SCM_RIGHTS;
  std::memcpy(CMSG_DATA(rights), &descriptor, sizeof descriptor);
  return sendmsg(socket, &message.header, MSG_NOSIGNAL | MSG_DONTWAIT) == 1;
}

/// None once the other end has closed.
Descriptor receive_descriptor(int socket) {
  DescriptorMessage message;
  int descriptor = -1;
  if (recvmsg(socket, &message.header, 0) != 1) return {};
  if (const auto* rights = CMSG_FIRSTHDR(&message.header))
    std::memcpy(&descriptor, CMSG_DATA(rights), sizeof descriptor);
  return Descriptor(descriptor);
}

/// What a new child does first. `socket` takes the place of its parent's standard input, and `ps`
/// shows the role.
void start_as(std::string_view role, Descriptor socket, pid_t agent) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != agent || dup2(socket.get(), STDIN_FILENO) < 0) _exit(127);
  // The arguments lie in a row, from the program's name on.
  const auto room = try_read_file("/proc/self/cmdline").value_or("").size();
  if (room == 0) return;
  std::memset(program_invocation_name, 0, room);
  fmt::format_to_n(program_invocation_name, room - 1, "preheat-helper {}", role);
}

/// Responds to each socket with the pid of a worker that serves it, or with the negative errno.
void spawn_workers(pid_t agent) {
  while (auto socket = receive_descriptor(STDIN_FILENO)) {
    // As fork(), but the child is the agent's, which can then kill it without a race for its pid.
    const auto child = static_cast<pid_t>(syscall(SYS_clone, CLONE_PARENT | SIGCHLD, 0, 0, 0, 0));
    if (child == 0) {
      setsid();
      start_as("store-worker", std::move(socket), agent);
      auto channel = channel_to_parent();
      return run_store_worker(channel);
    }
    const pid_t response = child < 0 ? -errno : child;
    send(STDIN_FILENO, &response, sizeof response, MSG_NOSIGNAL);
  }
}

}  // namespace

WorkerSpawner::WorkerSpawner(std::function<void()> on_lost) : on_lost_(std::move(on_lost)) {
  auto sockets = make_socket_pair();
  const pid_t agent = getpid();
  const pid_t child = fork();
  if (child < 0) fail_errno("cannot start the spawner of store workers");
  if (child == 0) {
    _exit(run_program("preheat-helper", [&] {
      sockets.reader = {};
      start_as("spawner", std::move(sockets.writer), agent);
      spawn_workers(agent);
      return 0;
    }));
  }
  socket_ = std::move(sockets.reader);
  std::thread([child, report = on_lost_] {
    while (waitpid(child, nullptr, 0) < 0 && errno == EINTR) {
    }
    report();
  }).detach();
}

std::unique_ptr<ChildChannel> WorkerSpawner::spawn() {
  auto sockets = make_socket_pair();
  const std::scoped_lock lock(mutex_);
  pid_t child = 0;
  if (!send_descriptor(socket_.get(), sockets.writer.get()) ||
      !wait_until_ready(socket_.get(), POLLIN, after(std::chrono::seconds(10))) ||
      recv(socket_.get(), &child, sizeof child, MSG_WAITALL) != sizeof child) {
    socket_ = {};
    on_lost_();
    fail(Fault::unavailable, "cannot start a store worker: its spawner was killed or stopped");
  }
  if (child < 0)
    fail(Fault::unavailable, "cannot start a store worker: {}", describe_errno(-child));
  return std::make_unique<ChildChannel>(Channel(std::move(sockets.reader), largest_response_bytes),
                                        child);
}

}  // namespace preheat::daemon::cache
