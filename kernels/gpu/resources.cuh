/// Owners of the GPU runtime's memory, streams and events.
///
/// A release fails only on a GPU that has already reported an error, so its status is dropped.
#pragma once

#include <exception>
#include <memory>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "kernels/backend/device.h"
#include "kernels/gpu/runtime.cuh"

namespace preheat::kernels::gpu {

template <typename Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, void (*)(Handle)>;

using Event = GPU(Event_t);

inline Owned<Stream> make_stream() {
  Stream stream = nullptr;
  check(GPU(StreamCreateWithFlags)(&stream, GPU(StreamNonBlocking)), "create a stream");
  return {stream, [](Stream owned) { std::ignore = GPU(StreamDestroy)(owned); }};
}

inline Owned<Event> make_event(unsigned flags = GPU(EventDefault)) {
  Event event = nullptr;
  check(GPU(EventCreateWithFlags)(&event, flags), "create an event");
  return {event, [](Event owned) { std::ignore = GPU(EventDestroy)(owned); }};
}

inline void finish(Stream stream) {
  check(GPU(StreamSynchronize)(stream), "finish the GPU's work");
}

/// Zeroed, in the stream's order.
inline backend::Memory device_memory(std::uint64_t bytes, Stream stream) {
  void* address = nullptr;
  check(GPU(Malloc)(&address, bytes), "allocate GPU memory");
  backend::Memory memory(address, [](void* owned) { std::ignore = GPU(Free)(owned); });
  check(GPU(MemsetAsync)(address, 0, bytes, stream), "clear GPU memory");
  return memory;
}

/// Kernels reach it at the same address as the host does.
inline backend::Memory pinned_memory(std::uint64_t bytes) {
  void* address = nullptr;
  check(allocate_pinned(&address, bytes), "allocate pinned host memory");
  return {address, [](void* owned) { std::ignore = free_pinned(owned); }};
}

/// Captures what `launches` puts into the stream, and returns a function that replays it.
inline std::function<void()> record_graph(Stream stream, const std::function<void()>& launches) {
  using Graph = GPU(Graph_t);
  using Runnable = GPU(GraphExec_t);
  check(GPU(StreamBeginCapture)(stream, GPU(StreamCaptureModeThreadLocal)), "record a graph");
  std::exception_ptr failure;
  try {
    launches();
  } catch (const std::exception&) {
    failure = std::current_exception();  // The capture has to end all the same.
  }
  Graph graph = nullptr;
  const auto ended = GPU(StreamEndCapture)(stream, &graph);
  const Owned<Graph> owner(graph, [](Graph owned) { std::ignore = GPU(GraphDestroy)(owned); });
  if (failure) std::rethrow_exception(failure);
  check(ended, "record a graph");
  Runnable runnable = nullptr;
  check(instantiate(&runnable, graph), "prepare a graph");
  const std::shared_ptr<std::remove_pointer_t<Runnable>> shared(
      runnable, [](Runnable owned) { std::ignore = GPU(GraphExecDestroy)(owned); });
  return [shared, stream] { check(GPU(GraphLaunch)(shared.get(), stream), "launch a graph"); };
}

/// Measures a stretch of a stream on the GPU's clock.
class Timer {
 public:
  explicit Timer(Stream stream) : stream_(stream) {}

  void start() { check(GPU(EventRecord)(started_.get(), stream_), "start the GPU's timer"); }

  void mark_end() { check(GPU(EventRecord)(stopped_.get(), stream_), "stop the GPU's timer"); }

  /// Waits for the end.
  [[nodiscard]] std::chrono::duration<double> elapsed() const {
    check(GPU(EventSynchronize)(stopped_.get()), "finish the GPU's work");
    float milliseconds = 0;
    check(GPU(EventElapsedTime)(&milliseconds, started_.get(), stopped_.get()),
          "read the GPU's timer");
    return std::chrono::duration<double, std::milli>(milliseconds);
  }

  [[nodiscard]] std::chrono::duration<double> stop() {
    mark_end();
    return elapsed();
  }

 private:
  Stream stream_;
  Owned<Event> started_ = make_event();
  Owned<Event> stopped_ = make_event();
};

/// Adds up stretches of a stream. It reads a stretch only once it is long past, so the stream never
/// runs dry on its account.
class Stopwatch {
 public:
  explicit Stopwatch(Stream stream) : stream_(stream) {}

  void resume() {
    if (started_ - read_ == max_unread) read_oldest();
    if (timers_.size() <= started_ % max_unread) timers_.emplace_back(stream_);
    timers_[started_++ % max_unread].start();
  }

  void pause() { timers_[(started_ - 1) % max_unread].mark_end(); }

  [[nodiscard]] std::chrono::duration<double> take() {
    while (read_ < started_) read_oldest();
    started_ = read_ = 0;
    return std::exchange(total_, {});
  }

 private:
  static constexpr std::uint64_t max_unread = 64;

  void read_oldest() { total_ += timers_[read_++ % max_unread].elapsed(); }

  Stream stream_;
  std::vector<Timer> timers_;
  std::uint64_t started_ = 0;
  std::uint64_t read_ = 0;
  std::chrono::duration<double> total_{};
};

}  // namespace preheat::kernels::gpu
