/// A back end that is the real CUDA one, which it loads as real-cuda.so, with 15% taken off every
/// rate that its timers show. Tests install it as cuda.so.

#include "kernels/backend/module.h"

namespace preheat::kernels {
namespace {

constexpr double kept_speed = 0.85;

class SlowedGpu final : public backend::Device {
 public:
  explicit SlowedGpu(std::unique_ptr<backend::Device> real) : real_(std::move(real)) {}

  [[nodiscard]] std::chrono::duration<double> stop_timer() override {
    return real_->stop_timer() / kept_speed;
  }

  [[nodiscard]] backend::DeviceFacts facts() const override { return real_->facts(); }
  [[nodiscard]] std::uint64_t free_bytes() const override { return real_->free_bytes(); }
  void load_kernels() override { real_->load_kernels(); }
  void launch_empty_kernel() override { real_->launch_empty_kernel(); }
  [[nodiscard]] backend::Memory allocate(std::uint64_t bytes) override {
    return real_->allocate(bytes);
  }
  [[nodiscard]] backend::Memory allocate_staging(std::uint64_t bytes) override {
    return real_->allocate_staging(bytes);
  }
  [[nodiscard]] int peer_count() const override { return real_->peer_count(); }
  [[nodiscard]] backend::PeerMemory allocate_on_peer(int peer, std::uint64_t bytes) override {
    return real_->allocate_on_peer(peer, bytes);
  }
  void copy_in(backend::Queue queue, void* to, const void* from, std::uint64_t bytes) override {
    real_->copy_in(queue, to, from, bytes);
  }
  void order(backend::Queue first, backend::Queue then) override { real_->order(first, then); }
  void wait_for(backend::Queue queue) override { real_->wait_for(queue); }
  [[nodiscard]] void* native_stream() override { return real_->native_stream(); }
  [[nodiscard]] std::function<void()> record(std::function<void()> launches) override {
    return real_->record(std::move(launches));
  }
  void start_timer() override { real_->start_timer(); }
  void resume_stopwatch() override { real_->resume_stopwatch(); }
  void pause_stopwatch() override { real_->pause_stopwatch(); }
  [[nodiscard]] std::chrono::duration<double> take_stopwatch() override {
    return real_->take_stopwatch() / kept_speed;
  }
  [[nodiscard]] backend::KernelSet<float> fp32() override { return real_->fp32(); }
  [[nodiscard]] backend::KernelSet<double> fp64() override { return real_->fp64(); }
  [[nodiscard]] probes::TensorKernels* tensor() override { return real_->tensor(); }

 private:
  std::unique_ptr<backend::Device> real_;
};

class SlowedDriver final : public backend::Driver {
 public:
  [[nodiscard]] int start() override { return real_.start(); }
  [[nodiscard]] std::unique_ptr<backend::Device> open(int index) override {
    return std::make_unique<SlowedGpu>(real_.open(index));
  }

 private:
  backend::Driver& real_ = backend::load_driver("real-cuda");
};

}  // namespace
}  // namespace preheat::kernels

preheat::kernels::backend::Driver* preheat_driver_5() {
  static preheat::kernels::SlowedDriver driver;
  return &driver;
}
