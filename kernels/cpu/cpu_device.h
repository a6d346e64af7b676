/// The CPU back end. It is built into the program, so that there always is one.
#pragma once

#include <chrono>
#include <string>

#include "common/units.h"
#include "kernels/backend/device.h"
#include "kernels/cpu/array_kernels.h"
#include "kernels/cpu/cores.h"
#include "kernels/cpu/probe_kernels.h"
#include "kernels/cpu/reduce_kernels.h"
#include "kernels/cpu/stencil_kernels.h"

namespace preheat::kernels::cpu {

class CpuDevice : public backend::Device {
 public:
  /// Starts the threads and binds them, the calling one included.
  CpuDevice(std::string model, const ThreadPlan& plan);

  [[nodiscard]] backend::DeviceFacts facts() const override { return {.model = model_}; }
  [[nodiscard]] std::uint64_t free_bytes() const override;

  void load_kernels() override {}
  void launch_empty_kernel() override;

  [[nodiscard]] backend::Memory allocate(std::uint64_t bytes) override;
  [[nodiscard]] backend::Memory allocate_staging(std::uint64_t bytes) override {
    return allocate(bytes);
  }
  [[nodiscard]] int peer_count() const override { return 0; }
  [[nodiscard]] backend::PeerMemory allocate_on_peer(int peer, std::uint64_t bytes) override;

  // Every call is done when it returns.
  void copy_in(backend::Queue queue, void* to, const void* from, std::uint64_t bytes) override;
  void order(backend::Queue /*first*/, backend::Queue /*then*/) override {}
  void wait_for(backend::Queue /*queue*/) override {}
  [[nodiscard]] std::function<void()> record(std::function<void()> launches) override {
    return launches;
  }

  void start_timer() override { started_ = now(); }
  [[nodiscard]] Seconds stop_timer() override { return now() - started_; }
  void resume_stopwatch() override { resumed_ = now(); }
  void pause_stopwatch() override { stopwatch_ += now() - resumed_; }
  [[nodiscard]] Seconds take_stopwatch() override { return std::exchange(stopwatch_, {}); }

  [[nodiscard]] backend::KernelSet<float> fp32() override { return fp32_.as_set(); }
  [[nodiscard]] backend::KernelSet<double> fp64() override { return fp64_.as_set(); }
  [[nodiscard]] probes::TensorKernels* tensor() override { return nullptr; }

 protected:
  /// The device's clock.
  [[nodiscard]] virtual Seconds now() const {
    return std::chrono::steady_clock::now().time_since_epoch();
  }

 private:
  template <typename Real>
  struct CpuKernels {
    int threads;
    ArrayKernels<Real> arrays{threads};
    ProbeKernels<Real> probes{threads};
    ReduceKernels<Real> reduce{threads};
    StencilKernels<Real> stencil{threads};

    [[nodiscard]] backend::KernelSet<Real> as_set() { return {arrays, probes, reduce, stencil}; }
  };

  std::string model_;
  int threads_;
  CpuKernels<float> fp32_;
  CpuKernels<double> fp64_;
  Seconds started_{};
  Seconds resumed_{};
  Seconds stopwatch_{};
};

}  // namespace preheat::kernels::cpu
