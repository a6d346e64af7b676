/// The user's directory in the shared store, reached through a store worker under deadlines.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>

#include "common/channel.h"
#include "common/units.h"
#include "daemon/cache/store/names.h"
#include "preheat/internal/agent.pb.h"
#include "preheat/internal/store_worker.pb.h"

namespace preheat::daemon::cache {

/// For one thread at a time. A store worker dies with the thread that started it. Every method
/// throws when the store fails or hangs.
class Store {
 public:
  Store(internal::SharingSettings settings, uid_t uid)
      : settings_(std::move(settings)), uid_(uid) {}

  /// Starts the store worker unless it runs. Every other method does this too.
  void start_worker();

  [[nodiscard]] Listing list();
  /// Nothing when the pack has vanished. Throws DamagedPack or ForeignPack.
  [[nodiscard]] std::optional<std::string> read(const PackName& pack, std::uint64_t bytes);
  /// Keeps to the configured rate.
  void write(const PackName& pack, std::string content);
  /// Renames a damaged pack, which hides it from every node, so that its entries are published
  /// again.
  void set_aside(const PackName& pack);
  /// False when a mark that is younger than `lifetime` is there already.
  bool mark(const std::string& name, Seconds lifetime);
  void remove(std::span<const std::string> names, Seconds older_than = {});

 private:
  internal::StoreResponse call(internal::StoreRequest request, std::uint64_t bytes = 0);

  internal::SharingSettings settings_;
  uid_t uid_;
  fs::path directory_;
  std::unique_ptr<ChildChannel> worker_;
  Deadline next_write_;
};

}  // namespace preheat::daemon::cache
