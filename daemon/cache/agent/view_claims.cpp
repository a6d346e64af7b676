#include "daemon/cache/agent/view_claims.h"

#include <sys/stat.h>

#include <cstdio>

#include "daemon/cache/model/layout.h"

namespace preheat::daemon::cache {

ViewClaims::Role ViewClaims::role_of(std::string_view job_id) const {
  struct stat facts {};
  if (lstat((root_ / view_directory(platform_, job_id)).c_str(), &facts) != 0) {
    return Role::undecided;
  }
  return S_ISLNK(facts.st_mode) ? Role::holder : Role::own_view;
}

void ViewClaims::make_holder(std::string_view job_id) const {
  mkdir((root_ / job_directory(platform_, job_id)).c_str(), 0700);
  std::error_code has_a_role;
  fs::create_directory_symlink("..", root_ / view_directory(platform_, job_id), has_a_role);
}

void ViewClaims::give_own_view(std::string_view job_id) const {
  mkdir((root_ / view_directory(platform_, job_id)).c_str(), 0700);
}

void ViewClaims::claim(std::string_view job_id) const {
  // It fails where the job has a view, since a link cannot replace a directory.
  std::rename((root_ / view_directory(platform_, next_job)).c_str(),
              (root_ / view_directory(platform_, job_id)).c_str());
}

}  // namespace preheat::daemon::cache
