/// What a rank is doing, written by its main thread for a watchdog to read.
#pragma once

#include <atomic>
#include <cstdint>
#include <string>
#include <utility>

#include "common/guarded.h"

namespace preheat::kernels::mpi {

class Activity {
 public:
  /// While it lives, the rank is waiting for others. They do not nest.
  class Wait {
   public:
    explicit Wait(Activity& activity) : activity_(activity) {
      activity_.is_waiting_.store(true, std::memory_order_relaxed);
    }
    Wait(const Wait&) = delete;
    Wait& operator=(const Wait&) = delete;
    ~Wait() {
      activity_.is_waiting_.store(false, std::memory_order_relaxed);
      increment(activity_.finished_waits_);
    }

   private:
    Activity& activity_;
  };

  [[nodiscard]] Wait wait() { return Wait(*this); }
  void count_step() { increment(steps_); }
  void set_failure(std::string message) { *failure_.lock() = std::move(message); }

  [[nodiscard]] bool is_waiting() const { return is_waiting_; }
  /// It stands still during a hang.
  [[nodiscard]] std::uint64_t finished_waits() const { return finished_waits_; }
  /// The collective calls that it has begun.
  [[nodiscard]] std::uint64_t steps() const { return steps_; }
  /// An error that the other ranks have not been told of.
  [[nodiscard]] std::string failure() const { return *failure_.lock(); }

 private:
  /// There is one writer, and a locked instruction would show in the time of a small message.
  static void increment(std::atomic<std::uint64_t>& count) {
    count.store(count.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
  }

  std::atomic<bool> is_waiting_ = false;
  std::atomic<std::uint64_t> finished_waits_ = 0;
  std::atomic<std::uint64_t> steps_ = 0;
  Guarded<std::string> failure_;
};

}  // namespace preheat::kernels::mpi
