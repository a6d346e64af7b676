/// Protobuf messages over a socket between a process and its child.
#pragma once

#include <google/protobuf/message_lite.h>

#include "common/deadline.h"
#include "common/file.h"
#include "common/process.h"

namespace preheat {

/// Each message is a 32-bit length and its bytes. One thread may send while another receives.
class Channel {
 public:
  /// The other end is not trusted: a longer message than `largest_message` is an error.
  Channel(Descriptor socket, std::size_t largest_message)
      : socket_(std::move(socket)), largest_message_(largest_message) {}

  /// Throws when the deadline passes or the other end is gone. The channel is then useless.
  void send(const google::protobuf::MessageLite& message, Deadline deadline = Deadline::max());
  /// False once the other end has closed. Throws like send().
  [[nodiscard]] bool receive(google::protobuf::MessageLite& message,
                             Deadline deadline = Deadline::max());
  /// Whether receive() has a message or the end of the stream ready by the deadline. A timeout
  /// here leaves the channel usable.
  [[nodiscard]] bool is_readable(Deadline deadline) const;
  /// Tells the other end that nothing more will come.
  void finish_sending();
  /// Also wakes a thread of ours that waits in receive().
  void hang_up();
  /// For poll(2).
  [[nodiscard]] int descriptor() const { return socket_.get(); }

 private:
  bool fill(char* buffer, std::size_t size, Deadline deadline);

  Descriptor socket_;
  std::size_t largest_message_;
};

/// A child with a channel on its standard input.
class ChildChannel {
 public:
  ChildChannel(Launch launch, std::size_t largest_message);
  /// Takes over a child that was started in another way.
  ChildChannel(Channel channel, pid_t child) : channel_(std::move(channel)), process_(child) {}

  [[nodiscard]] Channel& channel() { return channel_; }
  [[nodiscard]] Process& process() { return process_; }

  /// Sends, and waits for the response. Throws when the child dies or the deadline passes.
  void call(const google::protobuf::MessageLite& request, google::protobuf::MessageLite& response,
            Deadline deadline);

 private:
  ChildChannel(Launch& launch, std::size_t largest_message, Pipe sockets);

  Channel channel_;
  Process process_;
};

[[nodiscard]] Pipe make_socket_pair();

/// The child's end of a ChildChannel.
[[nodiscard]] Channel channel_to_parent();

}  // namespace preheat
