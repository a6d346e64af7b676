/// Sources of health evidence, such as a log or a counter. They are asked in every check, and
/// between checks while jobs run.
///
/// A source is one file in this folder. It implements EvidenceSource and ends in
///
///     const SourceRegistration<PortSource> port_source("port");
///
/// Nothing else names it. Its findings are stored, merged into the verdict and exported as metrics.
/// The linker keeps the registration because the folder is compiled as one unit.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "common/guarded.h"
#include "daemon/health/diagnosis.h"
#include "daemon/health/reading.h"
#include "daemon/health/records.h"
#include "daemon/metrics/scrape.h"
#include "daemon/state/state.h"

namespace preheat::daemon::health {

/// What the sources are asked about.
struct SourceScope {
  const CheckOrder& order;
  /// The devices that the check covers. Some may be missing.
  std::span<const Device> devices;
  /// All of the node's GPUs, missing ones included.
  std::span<const Device> all;
  /// What this check has measured. Empty before it has.
  std::span<const v1::Finding> measured;
  /// When that began.
  google::protobuf::Timestamp measured_at;

  /// Whether each part of a physical GPU, or every GPU if `uuid` is empty, has just passed.
  [[nodiscard]] bool has_passed(const std::string& uuid) const;
  /// The same in an operator's deep check, which is their word that earlier errors are over.
  [[nodiscard]] bool is_accepted(const std::string& uuid) const {
    return order.deep && !order.is_automatic && has_passed(uuid);
  }
};

struct SourceQuery : SourceScope {
  /// The latest reading of each GPU, which may be one that the source has seen before.
  const Reading& reading;
  /// The source's stored findings that affect the devices or the whole node.
  std::span<const v1::Finding> previous;
  /// For a new error that is no fault. Takes the UUID of a GPU, which includes its partitions.
  std::function<void(const std::string&)> end_reuse;

  /// Calls `judge` for each GPU of the check. One that was not read keeps its previous faults.
  [[nodiscard]] std::vector<v1::Finding> judge_gpus(
      const std::function<std::vector<v1::Finding>(const Device&, const GpuReading&)>& judge) const;
};

struct Heard {
  /// The findings may have changed.
  bool has_news = false;
  /// It stopped at the deadline, with more to read.
  bool has_more = false;
};

/// Its methods are called one at a time. A prolog waits for them, so none may block: whatever can
/// hang belongs in the reading.
class EvidenceSource {
 public:
  virtual ~EvidenceSource() = default;

  /// For a source with an input of its own. Called every second, and before each read().
  virtual Heard listen(Deadline /*deadline*/) { return {}; }

  /// Findings about GPUs, links or ports, which replace `query.previous`. Several may be about one
  /// device. If it throws, `query.previous` stays and the source is reported as COULD_NOT_TELL.
  [[nodiscard]] virtual std::vector<v1::Finding> read(const SourceQuery& query) = 0;

  /// Adds what happened to a job's GPUs, or to the whole node, while it ran.
  virtual void add_incidents(const JobPeriod& /*job*/, std::vector<Incident>& /*incidents*/) const {
  }

  /// An operator has reset the baseline of these devices, or of the whole node.
  virtual void forget(std::span<const Device> /*devices*/, bool /*is_whole_node*/,
                      const Reading& /*reading*/) {}

  /// Adds the source's own metrics. `gpus` has one readable device for each physical GPU.
  virtual void collect(const Reading& /*reading*/, std::span<const Device> /*gpus*/,
                       Scrape& /*scrape*/) const {}

  /// What its constructor is given after a restart.
  [[nodiscard]] virtual std::string stored() const { return ""; }
};

/// One instance of each registered source, and the latest reading. Thread-safe.
class EvidenceSources {
 public:
  using Factory = std::unique_ptr<EvidenceSource> (*)(const Config&, const std::string&);
  /// By name. The names are stored, so they must not change. Of two findings that are equally
  /// severe, the one from the earlier name gives the reason.
  [[nodiscard]] static std::map<std::string, Factory>& registry();

  EvidenceSources(const Config& config, State& state);

  void add_reading(const Reading& reading);
  /// See is_still_idle().
  [[nodiscard]] bool are_still_idle(std::span<const Device> devices) const;

  /// Takes a few milliseconds at most.
  Heard listen();
  /// Reads every source, and updates `records` with the findings, which may include remarks.
  std::vector<v1::Finding> read(const SourceScope& scope, Guarded<Records>& records);
  [[nodiscard]] std::vector<Incident> incidents(const JobPeriod& job) const;
  void forget(std::span<const Device> devices, bool is_whole_node);
  void collect(std::span<const v1::Gpu> responding, Scrape& scrape) const;
  /// Stores what has changed.
  void save();

 private:
  struct Sources {
    std::map<std::string, std::unique_ptr<EvidenceSource>> by_name;
    Reading reading;

    Heard listen();
  };

  const Config& config_;
  State& state_;
  Guarded<Sources> sources_;
  /// What was last stored, by the source's name.
  Guarded<std::map<std::string, std::string>> saved_;
};

/// `Source` is constructed from the configuration and what it last stored.
template <typename Source>
struct SourceRegistration {
  explicit SourceRegistration(const char* name) noexcept {
    EvidenceSources::registry()[name] =
        [](const Config& config, const std::string& stored) -> std::unique_ptr<EvidenceSource> {
      return std::make_unique<Source>(config, stored);
    };
  }
};

}  // namespace preheat::daemon::health
