/// Who is calling, and what they may do.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "daemon/config/config.h"
#include "preheat/v1/node_service.pb.h"

namespace preheat::daemon::rpc {

/// From the kernel, MUNGE or a verified certificate, never from a request. Only the kernel reports
/// a pid.
struct Credentials {
  uid_t uid = 0;
  gid_t gid = 0;
  pid_t pid = 0;
  std::vector<gid_t> groups;
};

/// Nothing when the descriptor is not a connected unix socket.
[[nodiscard]] std::optional<Credentials> credentials_of_socket(int descriptor);

[[nodiscard]] bool is_operator(const Credentials& credentials, const Config& config,
                               uid_t daemon_uid);

/// The checks throw Fault::denied.
class Caller {
 public:
  /// Throws when this daemon does not serve them at all.
  Caller(Credentials credentials, const Config& config, uid_t daemon_uid);

  [[nodiscard]] const Credentials& credentials() const { return credentials_; }
  [[nodiscard]] bool is_operator() const { return is_operator_; }
  [[nodiscard]] bool may_reach(uid_t user) const {
    return is_operator_ || user == credentials_.uid;
  }
  /// `action` completes "only operators may ...".
  void require_operator(std::string_view action) const;
  /// Only root on this node may act for Slurm and name a job's user.
  void require_slurm() const;
  /// The user that a request is about, or nothing for everybody.
  [[nodiscard]] std::optional<uid_t> resolve(const v1::CacheOwner& owner) const;
  /// The request, with the caller as the account that accesses its `cache_path`. Only root may name
  /// another account.
  [[nodiscard]] v1::BenchRequest with_cache_account(v1::BenchRequest request) const;

 private:
  Credentials credentials_;
  bool is_operator_;
  bool serves_everyone_;
};

}  // namespace preheat::daemon::rpc
