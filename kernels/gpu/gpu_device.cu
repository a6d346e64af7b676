/// The GPU back end. With tensor_module.cu, nvcc makes cuda.so of it, and hipcc makes hip.so.

#include <fstream>

#include "kernels/backend/device.h"
#include "kernels/gpu/array_kernels.cuh"
#include "kernels/gpu/probe_kernels.cuh"
#include "kernels/gpu/reduce_kernels.cuh"
#include "kernels/gpu/stencil_kernels.cuh"
#include "kernels/gpu/tensor_module.cuh"

namespace preheat::kernels::gpu {
namespace {

__global__ void empty_kernel() {}

Properties properties_of(int index) {
  Properties properties{};
  check(GPU(GetDeviceProperties)(&properties, index), "read the GPU's properties");
  return properties;
}

backend::NoCodeForGpu no_code_for(const Properties& properties) {
  return backend::NoCodeForGpu("this build has no code for " + architecture(properties) +
                               "; add it to " + targets_option);
}

/// Makes the GPU this thread's current one.
Properties select_gpu(int index) {
  check(GPU(SetDevice)(index), "open the GPU");
  // The runtime puts off creating the context until something needs it.
  check(GPU(Free)(nullptr), "create a context on the GPU");
  return properties_of(index);
}

/// The runtime knows only the version of the interface, which many releases of a driver share.
std::string driver_version() {
  int version = 0;
  check(GPU(DriverGetVersion)(&version), "read the driver's version");
  std::string release;
  std::ifstream(driver_version_file) >> release;
  return std::to_string(version) + ' ' + release;
}

template <typename Real>
struct GpuKernels {
  GpuKernels(const Properties& properties, Stream stream)
      : arrays(stream), probes(properties, stream), reduce(properties, stream), stencil(stream) {}

  [[nodiscard]] backend::KernelSet<Real> as_set() { return {arrays, probes, reduce, stencil}; }

  ArrayKernels<Real> arrays;
  ProbeKernels<Real> probes;
  ReduceKernels<Real> reduce;
  StencilKernels<Real> stencil;
};

class GpuDevice final : public backend::Device {
 public:
  explicit GpuDevice(int index)
      : index_(index),
        properties_(select_gpu(index)),
        facts_{properties_.name, uuid(index, properties_), peak_bandwidth(index, properties_),
               driver_version(), /*has_graphs=*/true} {}

  [[nodiscard]] backend::DeviceFacts facts() const override { return facts_; }

  [[nodiscard]] std::uint64_t free_bytes() const override {
    std::size_t free = 0;
    std::size_t total = 0;
    check(GPU(MemGetInfo)(&free, &total), "read the GPU's free memory");
    return free;
  }

  void load_kernels() override {
    if (!may_have_code(properties_)) throw no_code_for(properties_);
    for (const auto status : {ReduceKernels<float>::load(), StencilKernels<float>::load(),
                              ReduceKernels<double>::load(), StencilKernels<double>::load()}) {
      if (means_no_code(status)) throw no_code_for(properties_);
      check(status, "load the kernels");
    }
  }

  void launch_empty_kernel() override {
    empty_kernel<<<1, 1, 0, stream_.get()>>>();
    check_launch();
  }

  [[nodiscard]] backend::Memory allocate(std::uint64_t bytes) override {
    return device_memory(bytes, stream_.get());
  }

  [[nodiscard]] backend::Memory allocate_staging(std::uint64_t bytes) override {
    return pinned_memory(bytes);
  }

  [[nodiscard]] int peer_count() const override {
    int count = 0;
    check(GPU(GetDeviceCount)(&count), "count the GPUs");
    return count - 1;
  }

  [[nodiscard]] backend::PeerMemory allocate_on_peer(int peer, std::uint64_t bytes) override {
    const int other = peer < index_ ? peer : peer + 1;
    void* address = nullptr;
    auto status = GPU(SetDevice)(other);
    if (status == GPU(Success)) status = GPU(Malloc)(&address, bytes);
    backend::Memory memory(address, [](void* owned) { std::ignore = GPU(Free)(owned); });
    check(GPU(SetDevice)(index_), "return to the GPU");
    const auto access = GPU(DeviceEnablePeerAccess)(other, 0);
    std::ignore = GPU(GetLastError)();  // Or the next launch would report these.
    check(status, "allocate memory on another GPU");
    return {uuid(other, properties_of(other)),
            access == GPU(Success) || access == GPU(ErrorPeerAccessAlreadyEnabled),
            std::move(memory)};
  }

  void copy_in(backend::Queue queue, void* to, const void* from, std::uint64_t bytes) override {
    check(GPU(MemcpyAsync)(to, from, bytes, GPU(MemcpyDefault), stream_of(queue)),
          "copy to or from the GPU");
  }

  [[nodiscard]] void* native_stream() override { return stream_.get(); }

  void order(backend::Queue first, backend::Queue then) override {
    check(GPU(EventRecord)(fence_.get(), stream_of(first)), "order the GPU's work");
    check(GPU(StreamWaitEvent)(stream_of(then), fence_.get(), 0), "order the GPU's work");
  }

  void wait_for(backend::Queue queue) override { finish(stream_of(queue)); }

  [[nodiscard]] std::function<void()> record(std::function<void()> launches) override {
    return record_graph(stream_.get(), launches);
  }

  void start_timer() override { timer_.start(); }
  [[nodiscard]] std::chrono::duration<double> stop_timer() override { return timer_.stop(); }
  void resume_stopwatch() override { stopwatch_.resume(); }
  void pause_stopwatch() override { stopwatch_.pause(); }
  [[nodiscard]] std::chrono::duration<double> take_stopwatch() override {
    return stopwatch_.take();
  }

  [[nodiscard]] backend::KernelSet<float> fp32() override { return fp32_.as_set(); }
  [[nodiscard]] backend::KernelSet<double> fp64() override { return fp64_.as_set(); }

  [[nodiscard]] probes::TensorKernels* tensor() override {
    if (!tensor_) tensor_ = load_tensor_kernels(properties_, stream_.get());
    return tensor_.get();
  }

 private:
  [[nodiscard]] Stream stream_of(backend::Queue queue) const {
    if (queue == backend::Queue::compute) return stream_.get();
    return queue == backend::Queue::upload ? upload_.get() : download_.get();
  }

  int index_;
  Properties properties_;  // Early: the members below belong to the GPU that it selects.
  backend::DeviceFacts facts_;
  Owned<Stream> stream_ = make_stream();
  Owned<Stream> upload_ = make_stream();
  Owned<Stream> download_ = make_stream();
  /// One serves all: a wait is for the record that came just before it.
  Owned<Event> fence_ = make_event(GPU(EventDisableTiming));
  Timer timer_{stream_.get()};
  Stopwatch stopwatch_{stream_.get()};
  GpuKernels<float> fp32_{properties_, stream_.get()};
  GpuKernels<double> fp64_{properties_, stream_.get()};
  std::unique_ptr<probes::TensorKernels> tensor_;
};

class GpuDriver final : public backend::Driver {
 public:
  [[nodiscard]] int start() override {
    int count = 0;
    const auto status = GPU(GetDeviceCount)(&count);
    if (status == GPU(ErrorInsufficientDriver)) {
      throw std::runtime_error("the GPU driver is missing, or older than this build's toolkit");
    }
    if (status != GPU(ErrorNoDevice)) check(status, "start the GPU driver");
    if (status != GPU(Success) || count == 0) throw std::runtime_error("no GPU is visible");
    return count;
  }

  [[nodiscard]] std::unique_ptr<backend::Device> open(int index) override {
    return std::make_unique<GpuDevice>(index);
  }
};

}  // namespace
}  // namespace preheat::kernels::gpu

preheat::kernels::backend::Driver* preheat_driver_5() {
  static preheat::kernels::gpu::GpuDriver driver;
  return &driver;
}
