/// A little device memory in which kernels leave their results.
#pragma once

#include "kernels/gpu/resources.cuh"

namespace preheat::kernels::gpu {

/// Starts as zeros. `->` gives the device addresses of the fields of `Layout`.
template <typename Layout>
class Results {
 public:
  explicit Results(Stream stream)
      : stream_(stream), memory_(device_memory(sizeof(Layout), stream)) {}

  [[nodiscard]] Layout* operator->() const { return static_cast<Layout*>(memory_.get()); }

  template <typename Value>
  void set_bytes(Value* on_device, int byte) {
    check(GPU(MemsetAsync)(on_device, byte, sizeof(Value), stream_), "clear GPU memory");
  }

  template <typename Value>
  void fetch(const Value* on_device, Value& value) {
    check(GPU(MemcpyAsync)(&value, on_device, sizeof value, GPU(MemcpyDeviceToHost), stream_),
          "copy from the GPU");
    finish(stream_);
  }

  template <typename Value>
  [[nodiscard]] Value take(Value* on_device, int byte_left_behind = 0) {
    Value value{};
    fetch(on_device, value);
    set_bytes(on_device, byte_left_behind);
    return value;
  }

 private:
  Stream stream_;
  backend::Memory memory_;
};

}  // namespace preheat::kernels::gpu
