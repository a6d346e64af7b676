#include "daemon/cache/cache_metrics.h"

namespace preheat::daemon::cache {

void collect_caches(const UserStatistics& statistics, const Storage& storage, const Config& config,
                    Scrape& scrape) {
  const auto gauge = [&](const char* name, const char* help, std::uint64_t value,
                         const Labels& labels = {}) {
    scrape.gauge(name, help, static_cast<double>(value), labels);
  };
  std::map<std::string, v1::ToolCache> tools;
  std::uint64_t unpublished = 0;
  std::uint64_t users_with_store_problem = 0;
  for (const auto& cache : statistics.describe()) {
    unpublished += cache.unpublished_entries();
    users_with_store_problem += cache.store_problem().empty() ? 0 : 1;
    for (const auto& tool : cache.tools()) {
      auto& sum = tools[tool.tool()];
      sum.set_bytes(sum.bytes() + tool.bytes());
      sum.set_entries(sum.entries() + tool.entries());
    }
  }
  for (const auto& tool : config.cache.tools) {
    const Labels labels{{"tool", tool.name()}};
    const auto& sum = tools[tool.name()];
    gauge("preheat_jit_cache_bytes", "The size of all users' caches.", sum.bytes(), labels);
    if (tool.counted().empty()) continue;
    gauge("preheat_jit_cache_entries", "Entries in all users' caches.", sum.entries(), labels);
  }
  if (!config.sharing.store.empty()) {
    gauge("preheat_store_unpublished_entries", "Entries that wait to be published.", unpublished);
    gauge("preheat_store_failing_users", "Users whose last use of the shared store failed.",
          users_with_store_problem);
  }

  gauge("preheat_storage_available", "Whether new jobs get managed caches.",
        storage.unmanaged_reason().empty() ? 1 : 0);
  gauge("preheat_run_directory_full", "Whether the run directory has no room for jobs' files.",
        storage.run_directory_problem() ? 1 : 0);
  const auto free = storage.free_space();
  if (!free) return;
  const auto used = statistics.used();
  const auto limit = storage.limit(used);
  gauge("preheat_storage_free_bytes", "Free space on the caches' file system.", free->bytes());
  gauge("preheat_storage_reserve_bytes", "With less free, new jobs run unmanaged.",
        storage.reserve_bytes());
  gauge("preheat_storage_used_bytes", "What the caches take on disk.", used.bytes());
  gauge("preheat_storage_limit_bytes", "What the caches may take.", limit.bytes());
  gauge("preheat_storage_used_inodes", "Files and directories in the caches.", used.inodes());
  gauge("preheat_storage_limit_inodes", "Files and directories that they may have.",
        limit.inodes());
}

}  // namespace preheat::daemon::cache
