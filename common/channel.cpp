#include "common/channel.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cstring>

#include "common/error.h"
#include "common/units.h"

namespace preheat {
namespace {

using namespace std::chrono_literals;

const Launch& with_input(Launch& launch, const Descriptor& input) {
  launch.input = input.get();
  return launch;
}

void await(const Descriptor& socket, short events, Deadline deadline) {
  if (!wait_until_ready(socket.get(), events, deadline)) {
    fail(Fault::unavailable, "timed out");
  }
}

}  // namespace

void Channel::send(const google::protobuf::MessageLite& message, Deadline deadline) {
  std::string frame(sizeof(std::uint32_t), '\0');
  if (!message.AppendToString(&frame)) fail(Fault::bad_input, "a message is too large to send");
  const auto length = static_cast<std::uint32_t>(frame.size() - sizeof(std::uint32_t));
  std::memcpy(frame.data(), &length, sizeof length);
  for (std::string_view left = frame; !left.empty();) {
    const auto sent = ::send(socket_.get(), left.data(), left.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
    if (sent >= 0) {
      left.remove_prefix(sent);
    } else if (errno == EAGAIN || errno == EINTR) {
      await(socket_, POLLOUT, deadline);
    } else {
      fail_errno("the other process is gone");
    }
  }
}

bool Channel::fill(char* buffer, std::size_t size, Deadline deadline) {
  for (std::size_t filled = 0; filled < size;) {
    const auto count = recv(socket_.get(), buffer + filled, size - filled, MSG_DONTWAIT);
    if (count > 0) {
      filled += count;
    } else if (count < 0 && (errno == EAGAIN || errno == EINTR)) {
      await(socket_, POLLIN, deadline);
    } else {
      return false;
    }
  }
  return true;
}

bool Channel::receive(google::protobuf::MessageLite& message, Deadline deadline) {
  std::uint32_t length = 0;
  if (!fill(reinterpret_cast<char*>(&length), sizeof length, deadline)) return false;
  if (length > largest_message_) {
    fail(Fault::unavailable, "a message of {} is too long", format_bytes(length));
  }
  std::string bytes(length, '\0');
  if (!fill(bytes.data(), length, deadline)) return false;
  if (!message.ParseFromString(bytes)) fail(Fault::unavailable, "a message is malformed");
  return true;
}

bool Channel::is_readable(Deadline deadline) const {
  return wait_until_ready(socket_.get(), POLLIN, deadline);
}

void Channel::finish_sending() { shutdown(socket_.get(), SHUT_WR); }

void Channel::hang_up() { shutdown(socket_.get(), SHUT_RDWR); }

ChildChannel::ChildChannel(Launch launch, std::size_t largest_message)
    : ChildChannel(launch, largest_message, make_socket_pair()) {}

ChildChannel::ChildChannel(Launch& launch, std::size_t largest_message, Pipe sockets)
    : channel_(std::move(sockets.reader), largest_message),
      process_(with_input(launch, sockets.writer)) {}

void ChildChannel::call(const google::protobuf::MessageLite& request,
                        google::protobuf::MessageLite& response, Deadline deadline) {
  channel_.send(request, deadline);
  if (channel_.receive(response, deadline)) return;
  const auto ending = process_.wait(after(100ms));
  fail(Fault::unavailable, "the helper {}", ending ? ending->describe() : "hung up");
}

Pipe make_socket_pair() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    fail_errno("cannot make a socket pair");
  }
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

Channel channel_to_parent() { return {Descriptor(STDIN_FILENO), gibibyte}; }

}  // namespace preheat
