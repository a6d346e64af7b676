/// Replaces a damaged database by a new one with all the rows that can still be reached.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "daemon/state/database.h"

namespace preheat::daemon {

struct Repair {
  /// Where the damaged file is now. Empty when it had been deleted.
  fs::path aside;
  std::size_t rescued_rows = 0;
};

/// `open` is the connection that was using the file, if any: it may still hold pages that the disk
/// has lost. It is closed on success. When this throws, as on a full disk, the file is in its
/// place.
Repair repair_database(const fs::path& file, std::optional<Database>& open);

/// What repairs have set aside.
[[nodiscard]] std::vector<std::string> damaged_copies_of(const fs::path& file);

}  // namespace preheat::daemon
