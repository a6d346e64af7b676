/// The user's directory in the shared store, reached through a store worker under deadlines.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>

#include "common/channel.h"
#include "common/guarded.h"
#include "common/units.h"
#include "daemon/cache/store/names.h"
#include "daemon/cache/store/worker_spawner.h"
#include "preheat/internal/agent.pb.h"
#include "preheat/internal/store_worker.pb.h"

namespace preheat::daemon::cache {

/// What all of an agent's connections to the store share.
struct StoreAccess {
  const internal::SharingSettings& settings;
  uid_t uid = 0;
  WorkerSpawner& spawner;
  /// Keeps their writes together to the configured rate.
  Guarded<Deadline> next_write{};
};

/// A pack's content crosses in parts of this size.
constexpr std::uint64_t store_part_bytes = 2 * mebibyte;

/// For one thread at a time. Every method throws when the store fails or hangs.
class Store {
 public:
  /// A file that is written in parts, and is removed unless it is committed.
  class Draft {
   public:
    explicit Draft(Store& store);
    Draft(const Draft&) = delete;
    Draft& operator=(const Draft&) = delete;
    ~Draft();

    /// Keeps to the configured rate.
    void append(std::string_view bytes);
    [[nodiscard]] std::uint64_t size() const { return sent_ + part_.size(); }
    /// Puts `header` at the start. Returns once the file is durable under its name.
    void commit(const std::string& name, const std::string& header);

   private:
    void send(internal::StoreRequest request);

    Store& store_;
    std::string name_;
    std::string part_;
    std::uint64_t sent_ = 0;
    bool committed_ = false;
  };

  explicit Store(StoreAccess& access) : access_(access) {}

  /// A connection with a worker of its own, for another thread.
  [[nodiscard]] Store another() const { return Store(access_); }

  [[nodiscard]] Listing list();
  /// Nothing when the pack has vanished. Throws DamagedPack or ForeignPack.
  [[nodiscard]] std::optional<std::string> read(const PackName& pack, std::uint64_t offset,
                                                std::uint64_t bytes);
  /// Renames a damaged pack, which hides it from every node, so that its entries are published
  /// again.
  void set_aside(const PackName& pack);
  /// False when a mark that is younger than `lifetime` is there already.
  bool mark(const std::string& name, Seconds lifetime);
  void remove(std::span<const std::string> names, Seconds older_than = {});

 private:
  internal::StoreResponse call(internal::StoreRequest request, std::uint64_t bytes = 0);

  StoreAccess& access_;
  fs::path directory_;
  std::unique_ptr<ChildChannel> worker_;
};

}  // namespace preheat::daemon::cache
