#include "daemon/jobs/job_table.h"

#include <algorithm>

#include "common/error.h"
#include "common/text.h"

namespace preheat::daemon {

bool is_slurm_job(const std::string& id) { return parse_number<std::uint32_t>(id).has_value(); }

void JobTable::add(JobRow row) {
  const auto rows = rows_.lock();
  const auto id = row.id();
  if (const auto old = rows->find(id);
      old != rows->end() && old->second.state == JobRow::State::starting) {
    fail(Fault::busy, "job {} is being started already", id);
  }
  const auto is_same_user = [&](const auto& each) { return each.second.uid() == row.uid(); };
  if (row.state == JobRow::State::starting && !is_slurm_job(id) &&
      static_cast<std::size_t>(std::ranges::count_if(*rows, is_same_user)) >= max_jobs_per_user) {
    fail(Fault::busy, "uid {} has {} jobs here already", row.uid(), max_jobs_per_user);
  }
  (*rows)[id] = std::move(row);
}

std::optional<JobRow> JobTable::update(const std::string& id,
                                       const std::function<void(JobRow&)>& change) {
  const auto rows = rows_.lock();
  const auto found = rows->find(id);
  if (found == rows->end() || found->second.state == JobRow::State::finishing) return std::nullopt;
  change(found->second);
  return found->second;
}

std::optional<JobRow> JobTable::begin_finish(const std::string& id,
                                             const google::protobuf::Timestamp& now) {
  const auto rows = rows_.lock();
  const auto found = rows->find(id);
  if (found == rows->end() || found->second.state != JobRow::State::running) return std::nullopt;
  auto& row = found->second;
  row.state = JobRow::State::finishing;
  row.is_allocated = false;
  *row.record.mutable_job()->mutable_finished_at() = now;
  return row;
}

void JobTable::remove_finished(const std::string& id) {
  const auto rows = rows_.lock();
  const auto found = rows->find(id);
  if (found != rows->end() && found->second.state == JobRow::State::finishing) rows->erase(found);
}

std::optional<JobRow> JobTable::find(const std::string& id) const {
  const auto rows = rows_.lock();
  const auto found = rows->find(id);
  return found == rows->end() ? std::nullopt : std::optional(found->second);
}

std::vector<JobRow> JobTable::select(const std::function<bool(const JobRow&)>& wanted) const {
  std::vector<JobRow> selected;
  for (const auto rows = rows_.lock(); const auto& [id, row] : *rows) {
    if (wanted(row)) selected.push_back(row);
  }
  return selected;
}

std::size_t JobTable::running() const {
  return std::ranges::count_if(
      *rows_.lock(), [](const auto& each) { return each.second.state != JobRow::State::starting; });
}

std::map<uid_t, std::uint32_t> JobTable::cache_users() const {
  std::map<uid_t, std::uint32_t> users;
  for (const auto rows = rows_.lock(); const auto& [id, row] : *rows) {
    if (row.caches != JobRow::Caches::none) ++users[row.uid()];
  }
  return users;
}

std::map<std::string, GpuSet> JobTable::allocations() const {
  std::map<std::string, GpuSet> allocations;
  for (const auto rows = rows_.lock(); const auto& [id, row] : *rows) {
    if (row.is_allocated) allocations[id] = row.gpus;
  }
  return allocations;
}

}  // namespace preheat::daemon
