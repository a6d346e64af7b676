/// Which job has the lasting directories of the tools with rank-bound graphs. One job at a time
/// does, the *holder*; each other one gets a *view* of its own.
///
/// The file system keeps the answer, so that it outlasts the agent and either thread can give it:
/// a job's `view` is a link to the platform's directory for the holder, and a directory otherwise.
#pragma once

#include <string>
#include <string_view>

#include "common/file.h"

namespace preheat::daemon::cache {

class ViewClaims {
 public:
  enum class Role { undecided, holder, own_view };
  /// In the place of a job's id, for the link that waits for the next holder.
  static constexpr std::string_view next_job = ".next";

  ViewClaims(fs::path user_directory, std::string_view platform)
      : root_(std::move(user_directory)), platform_(platform) {}

  [[nodiscard]] Role role_of(std::string_view job_id) const;

  /// These two leave a job as it is once it has a role. make_holder() is for one thread alone, and
  /// only while there is no holder and no rank-bound graph.
  void make_holder(std::string_view job_id) const;
  void give_own_view(std::string_view job_id) const;

  /// Makes the job the holder if a link waits for one. That needs no look at the caches, which can
  /// take longer than a job waits.
  void claim(std::string_view job_id) const;

 private:
  fs::path root_;
  std::string platform_;
};

}  // namespace preheat::daemon::cache
