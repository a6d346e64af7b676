/// Sources of health evidence that a check reads before it measures, such as a log or a counter.
///
/// A source is one file in this folder. It implements EvidenceSource and ends in
///
///     const SourceRegistration<Ports> ports_source("ports");
///
/// Nothing else names it. Its findings are stored, merged into the verdict and exported as metrics.
/// The linker keeps the registration because the folder is compiled as one unit.
#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "common/guarded.h"
#include "daemon/config/config.h"
#include "daemon/health/check_order.h"
#include "daemon/health/records.h"
#include "daemon/metrics/scrape.h"
#include "daemon/state/state.h"

namespace preheat::daemon::health {

struct SourceQuery {
  const CheckOrder& order;
  /// The devices that the check covers.
  std::span<const Device> devices;
  /// The source's stored findings that affect those devices or the whole node.
  std::span<const v1::Finding> previous;
  Deadline deadline;
};

/// Its methods are called from several threads at once.
class EvidenceSource {
 public:
  virtual ~EvidenceSource() = default;

  /// Findings about GPUs, links or ports, which replace `query.previous`. Every check calls this,
  /// even one that reuses passes, so it must be quick. Whatever can hang belongs in a child; see
  /// probe(). If it throws, `query.previous` stays and the source is reported as COULD_NOT_TELL.
  [[nodiscard]] virtual std::vector<v1::Finding> read(const SourceQuery& query) = 0;

  /// Adds the source's own metrics, from memory.
  virtual void collect(Scrape& /*scrape*/) const {}
};

/// One instance of each registered source.
class EvidenceSources {
 public:
  using Factory = std::unique_ptr<EvidenceSource> (*)(const Config&, State&);
  /// By name. The names are stored, so they must not change.
  [[nodiscard]] static std::map<std::string, Factory>& registry();

  EvidenceSources(const Config& config, State& state);

  /// Reads every source, and updates `records` with the findings.
  [[nodiscard]] std::vector<v1::Finding> read(const CheckOrder& order,
                                              std::span<const Device> devices,
                                              Guarded<Records>& records, Deadline deadline);
  void collect(Scrape& scrape) const;

 private:
  std::map<std::string, std::unique_ptr<EvidenceSource>> sources_;
};

/// `Source` is constructed from the configuration and the state, in which it may store a value.
template <typename Source>
struct SourceRegistration {
  explicit SourceRegistration(const char* name) noexcept {
    EvidenceSources::registry()[name] = [](const Config& config,
                                           State& state) -> std::unique_ptr<EvidenceSource> {
      return std::make_unique<Source>(config, state);
    };
  }
};

}  // namespace preheat::daemon::health
