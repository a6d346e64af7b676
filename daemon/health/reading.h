/// What the drivers report of the GPUs and ports. A short-lived helper asks them, so that no GPU
/// stays open.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "daemon/config/config.h"
#include "daemon/health/check_order.h"
#include "daemon/health/device.h"
#include "daemon/health/occupancy.h"
#include "preheat/internal/check.pb.h"

namespace preheat::daemon::health {

/// When a reading began.
struct ReadingTime {
  Clock::time_point steady;
  google::protobuf::Timestamp wall;
};

struct GpuReading {
  internal::GpuCondition condition;
  ReadingTime began;
  /// The node is Slurm's, and no job's process, check or benchmark could have been on the GPU.
  bool should_be_idle = false;
  /// A reading from before this may have been wrong about that. See Occupancy::note_late_job().
  Clock::time_point last_late_job;
  /// How often the vendor's compute driver was open then. Absent when sysfs does not say.
  std::optional<std::size_t> driver_users;
};

struct Reading {
  /// By UUID.
  std::map<std::string, GpuReading> gpus;
  /// Absent until they have been read.
  std::optional<std::vector<internal::LinkState>> ports;
  /// Of the ports, and of the failure.
  ReadingTime began;
  /// Why something could not be read. Empty when everything could.
  std::string failure;

  /// Null when it was not read, or the driver has lost it.
  [[nodiscard]] const GpuReading* find(const Device& device) const;
};

/// Error counters are read for every order but a job's. `order.gpus.gres_count()` tells that the
/// node is Slurm's. Never throws.
[[nodiscard]] Reading take_reading(const CheckOrder& order, std::span<const Device> devices,
                                   const Config& config, const Occupancy& occupancy,
                                   Deadline deadline);

/// Keeps the later reading of each GPU, and drops those that are too old to go by.
void merge_reading(Reading& latest, const Reading& other, const CheckConfig& config);

/// Whether the devices were idle in a recent reading, and no process has opened their driver since.
/// This reads one small file, where a new reading takes a process.
[[nodiscard]] bool is_still_idle(const Reading& reading, std::span<const Device> devices,
                                 const Config& config);

/// Whether services and links may still be starting.
[[nodiscard]] bool is_booting(const CheckConfig& config);

}  // namespace preheat::daemon::health
