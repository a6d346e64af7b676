#include "daemon/health/occupancy.h"

#include <algorithm>

#include "common/error.h"

namespace preheat::daemon::health {

Occupancy::Lease::~Lease() {
  const std::scoped_lock lock(occupancy_.mutex_);
  occupancy_.last_used_[use_->device] = Clock::now();
  occupancy_.uses_.erase(use_);
  occupancy_.changed_.notify_all();
}

std::optional<std::string> Occupancy::Lease::yielded_to() const {
  const std::scoped_lock lock(occupancy_.mutex_);
  return use_->yielded_to;
}

bool Occupancy::conflicts(const Use& use, const std::string& job_id, const GpuSet& gpus) {
  if (use.job_id == job_id) return false;
  if (use.device == cpu) return !use.is_benchmark;
  // Whichever GPUs that job has, Slurm has given another job different ones.
  if (!gpus) return use.job_id.empty();
  return use.device.empty() ? !gpus->empty() : gpus->contains(use.device);
}

void Occupancy::allocate(const std::string& job_id, const GpuSet& gpus) {
  const std::scoped_lock lock(mutex_);
  for (auto& use : uses_) {
    if (conflicts(use, job_id, gpus)) use.yielded_to = "job " + job_id;
  }
  has_had_jobs_ = true;
  unknown_jobs_.erase(job_id);
  for (const auto& uuid : gpus.value_or(std::set<std::string>{""})) last_used_[uuid] = Clock::now();
  jobs_.update(job_id, [&](JobRow& job) {
    job.is_allocated = true;
    job.gpus = gpus;
  });
  changed_.notify_all();
}

bool Occupancy::is_allocated(const Use& use) const {
  if (!use.is_gpu_outside_jobs()) return false;
  return !allocated_.doubt.empty() ||
         (use.device.empty() ? !allocated_.gpus.empty() : allocated_.gpus.contains(use.device));
}

void Occupancy::set_allocated(Allocated allocated, bool stops_users) {
  const std::scoped_lock lock(mutex_);
  allocated_ = std::move(allocated);
  for (auto& use : uses_) {
    if (stops_users && !use.yielded_to && is_allocated(use)) use.yielded_to = "a job";
  }
  changed_.notify_all();
}

bool Occupancy::uses_gpus_outside_jobs() const {
  const std::scoped_lock lock(mutex_);
  return std::ranges::any_of(uses_, &Use::is_gpu_outside_jobs);
}

bool Occupancy::is_unused_since(const std::string& device, const std::string& job_id,
                                Clock::time_point time) const {
  const std::scoped_lock lock(mutex_);
  const auto covers = [&](const std::string& used) { return used.empty() || used == device; };
  return unknown_jobs_.empty() && std::ranges::none_of(uses_, covers, &Use::device) &&
         std::ranges::none_of(
             last_used_,
             [&](const auto& last) { return covers(last.first) && last.second > time; }) &&
         std::ranges::none_of(jobs_.allocations(), [&](const auto& job) {
           return job.first != job_id && (!job.second || job.second->contains(device));
         });
}

void Occupancy::set_unknown_jobs(std::set<std::string> ids) {
  const std::scoped_lock lock(mutex_);
  if (!ids.empty()) last_late_job_ = Clock::now();
  unknown_jobs_ = std::move(ids);
}

void Occupancy::note_late_job() {
  const std::scoped_lock lock(mutex_);
  last_late_job_ = Clock::now();
}

Clock::time_point Occupancy::last_late_job() const {
  const std::scoped_lock lock(mutex_);
  return last_late_job_;
}

bool Occupancy::has_had_jobs() const {
  const std::scoped_lock lock(mutex_);
  return has_had_jobs_;
}

void Occupancy::require_unallocated(const Use& wanted) const {
  for (const auto& [job_id, gpus] : jobs_.allocations()) {
    if (!conflicts(wanted, job_id, gpus)) continue;
    if (wanted.is_benchmark) fail(Fault::busy, "job {} holds GPUs of this node", job_id);
    fail(Fault::busy, "job {} {} it", job_id, gpus ? "holds" : "may hold");
  }
  if (is_allocated(wanted)) {
    const auto* what = wanted.is_benchmark ? "GPUs of this node" : "it";
    if (allocated_.doubt.empty()) fail(Fault::busy, "Slurm has allocated {} to a job", what);
    fail(Fault::busy, "Slurm may have allocated {}: {}", what, allocated_.doubt);
  }
}

std::unique_ptr<Occupancy::Lease> Occupancy::lease(Use wanted, Deadline deadline) {
  const bool is_for_job = !wanted.job_id.empty();
  const auto is_in_the_way = [&](const Use& use) {
    // Even on the CPU a benchmark would disturb a check, but a job's start waits for none.
    const bool disturbs = !is_for_job && (wanted.is_benchmark || use.is_benchmark);
    return disturbs || use.device == wanted.device || use.device.empty();
  };
  std::unique_lock lock(mutex_);
  for (;; changed_.wait_until(lock, deadline)) {
    require_unallocated(wanted);
    const auto other = std::ranges::find_if(uses_, is_in_the_way);
    if (other == uses_.end()) break;
    const bool will_last = other->is_benchmark && !other->yielded_to;
    if (will_last || Clock::now() >= deadline) {
      fail(Fault::busy, "{} is running on this node",
           other->is_benchmark ? "a benchmark" : "a check");
    }
  }
  return std::make_unique<Lease>(*this, uses_.insert(uses_.end(), std::move(wanted)));
}

std::unique_ptr<Occupancy::Lease> Occupancy::lease_for_check(const std::string& device,
                                                             const std::string& job_id,
                                                             Deadline deadline) {
  return lease({.device = device, .job_id = job_id}, deadline);
}

std::unique_ptr<Occupancy::Lease> Occupancy::lease_for_benchmark(bool uses_gpus,
                                                                 Deadline deadline) {
  return lease({.is_benchmark = true, .device = uses_gpus ? "" : cpu}, deadline);
}

}  // namespace preheat::daemon::health
