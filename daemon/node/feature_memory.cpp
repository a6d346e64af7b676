#include "daemon/node/feature_memory.h"

#include "common/run_directory.h"
#include "common/text.h"
#include "daemon/base/log.h"

namespace preheat::daemon {
namespace {

constexpr const char* stored_name = "disabled";

}  // namespace

FeatureMemory::FeatureMemory(const fs::path& run_directory, State& state)
    : switches_(run_directory), state_(state), remembered_(state.value(stored_name)) {
  make_own_directory(switches_.directory(), 0755);
  if (const auto mark = switches_.directory() / ".restored"; !fs::exists(mark)) {
    for (const auto feature : all_features) {
      if (std::ranges::count(split(remembered_, ", "), feature_name(feature)) > 0)
        switches_.set_off(feature, true);
    }
    replace_file(mark, "", 0644, Durability::process_crash);
  }
  if (const auto off = switches_.disabled(); !off.empty())
    log_warning("disabled: {}", join(off, ", "));
}

void FeatureMemory::update() {
  auto disabled = join(switches_.disabled(), ", ");
  if (disabled == remembered_) return;
  log_info("disabled from now on: {}", disabled.empty() ? "nothing" : disabled);
  state_.save_value(stored_name, disabled);
  remembered_ = std::move(disabled);
}

}  // namespace preheat::daemon
