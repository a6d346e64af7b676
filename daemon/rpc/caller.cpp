#include "daemon/rpc/caller.h"

#include <sys/socket.h>

#include <algorithm>

#include "common/error.h"

namespace preheat::daemon::rpc {

std::optional<Credentials> credentials_of_socket(int descriptor) {
  ucred peer{};
  socklen_t size = sizeof peer;
  // Other kinds of socket succeed too, with the uid -1.
  if (getsockopt(descriptor, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0 ||
      peer.uid == static_cast<uid_t>(-1)) {
    return std::nullopt;
  }
  Credentials credentials{peer.uid, peer.gid, peer.pid, {}};
  size = 0;
  getsockopt(descriptor, SOL_SOCKET, SO_PEERGROUPS, nullptr, &size);  // Fails, and sets the size.
  credentials.groups.resize(size / sizeof(gid_t));
  if (getsockopt(descriptor, SOL_SOCKET, SO_PEERGROUPS, credentials.groups.data(), &size) != 0) {
    credentials.groups.clear();
  }
  return credentials;
}

bool is_operator(const Credentials& credentials, const Config& config, uid_t daemon_uid) {
  const auto group = config.operators_group;
  return credentials.uid == daemon_uid ||
         (group &&
          (credentials.gid == *group || std::ranges::count(credentials.groups, *group) > 0));
}

Caller::Caller(Credentials credentials, const Config& config, uid_t daemon_uid)
    : credentials_(std::move(credentials)),
      is_operator_(rpc::is_operator(credentials_, config, daemon_uid)),
      serves_everyone_(config.serves_everyone) {
  if (!serves_everyone_ && credentials_.uid != daemon_uid) {
    fail(Fault::denied, "this preheatd serves only uid {}", daemon_uid);
  }
}

void Caller::require_operator(std::string_view action) const {
  if (!is_operator_) fail(Fault::denied, "only root and the operators' group may {}", action);
}

void Caller::require_slurm() const {
  if (!serves_everyone_ || credentials_.uid != 0)
    fail(Fault::denied, "only Slurm's hooks, which run as root, may ask this");
}

std::optional<uid_t> Caller::resolve(const v1::CacheOwner& owner) const {
  if (owner.all() && is_operator_ && serves_everyone_) return std::nullopt;
  if (!owner.has_uid() || owner.uid() == credentials_.uid) return credentials_.uid;
  require_operator("access another user's caches");
  if (!serves_everyone_) fail(Fault::denied, "this preheatd serves only uid {}", credentials_.uid);
  // To chown and setuid, -1 means "leave it as it is".
  if (owner.uid() == static_cast<uid_t>(-1))
    fail(Fault::bad_input, "{} is not a valid uid", owner.uid());
  return owner.uid();
}

v1::BenchRequest Caller::with_cache_account(v1::BenchRequest request) const {
  if (request.cache_path().empty() || credentials_.uid == 0) return request;
  if (request.has_cache_account() && request.cache_account().uid() != credentials_.uid) {
    fail(Fault::denied, "only root may work in a directory as another user");
  }
  auto& account = *request.mutable_cache_account();
  account.set_uid(credentials_.uid);
  account.set_gid(credentials_.gid);
  account.mutable_groups()->Assign(credentials_.groups.begin(), credentials_.groups.end());
  return request;
}

}  // namespace preheat::daemon::rpc
