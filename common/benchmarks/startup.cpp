// The start-up benchmark's options, validation, text and metrics.
#include "common/benchmarks/startup.h"

#include <algorithm>
#include <filesystem>

#include "common/benchmarks/definition.h"
#include "common/benchmarks/options.h"
#include "common/benchmarks/summary.h"
#include "common/error.h"
#include "common/table.h"
#include "common/text.h"
#include "common/units.h"
#include "common/users.h"

namespace preheat {
namespace {

using Scenario = v1::StartupScenario;

void set_account(v1::Account& account, std::string_view text) {
  const auto uid = parse_number<uid_t>(text);
  const auto user = uid ? find_user(*uid) : find_user(std::string(text));
  if (!user) fail(Fault::bad_input, "there is no user \"{}\"", text);
  account.set_uid(user->uid);
  account.set_gid(user->gid);
  const auto groups = groups_of(user->uid);
  account.mutable_groups()->Assign(groups.begin(), groups.end());
}

const Scenario* find_scenario(const v1::BenchResult& result, Scenario::Kind kind) {
  const auto found = std::ranges::find(result.scenarios(), kind, &Scenario::kind);
  return found == result.scenarios().end() ? nullptr : &*found;
}

double phase_seconds(const Scenario& scenario, std::string_view name) {
  const auto found = std::ranges::find(scenario.phases(), name, &v1::StartupPhase::phase);
  return found == scenario.phases().end() ? 0 : found->seconds();
}

/// The cache's part of a start. Making a context varies by more than a slow cache costs.
double loading_seconds(const Scenario& scenario) { return phase_seconds(scenario, "module_load"); }

std::string advise_on_path(const std::string& path, const Scenario& there, const Scenario& local) {
  constexpr std::string_view remedy = "keep caches on local storage, as preheat's managed ones are";
  if (!there.problem().empty()) {
    return fmt::format("A cache on {} failed ({}): {}.", path, there.problem(), remedy);
  }
  if (there.compiled_modules() > 0) {
    return fmt::format("A cache on {} does not keep its entries: {}.", path, remedy);
  }
  const double extra = loading_seconds(there) - loading_seconds(local);
  if (extra < std::max(0.02, loading_seconds(local))) {
    return fmt::format("For one process, a cache on {} is about as fast as a local one.", path);
  }
  return fmt::format("A cache on {} adds {} to each start, even for one process: {}.", path,
                     format_seconds(extra), remedy);
}

class StartupDefinition final : public BenchmarkDefinition {
 public:
  [[nodiscard]] std::string help() const override {
    return "Time a program's start from native code, and from PTX with several kinds of cache";
  }

  [[nodiscard]] std::vector<Command::Option> options(v1::BenchRequest& request) const override {
    const auto set_path = [&](std::string_view text) {
      if (text.empty() || printable(text, 4096) != text) {
        fail(Fault::bad_input, "\"{}\" is not a usable path", printable(text));
      }
      request.set_cache_path(std::filesystem::absolute(text));
    };
    return {{"--cache-path", "DIR", "Also try a cache here, such as in a network home directory",
             set_path},
            {"--user", "NAME", "For root: the user to run as in that directory",
             [&](auto text) { set_account(*request.mutable_cache_account(), text); }},
            samples_option(request, "Starts of each kind. Default: 3")};
  }

  [[nodiscard]] RankCount ranks() const override { return RankCount::one; }

  [[nodiscard]] bool uses_device() const override { return true; }

  void validate(const v1::BenchRequest& request) const override {
    const auto& path = request.cache_path();
    if (request.backend() != v1::BACKEND_UNSPECIFIED && request.backend() != v1::CUDA) {
      fail(Fault::bad_input, "backend: startup measures the CUDA driver's compiler");
    }
    if (!path.empty() && (!path.starts_with('/') || printable(path, 4096) != path)) {
      fail(Fault::bad_input, "cache_path: \"{}\" is not an absolute path", printable(path));
    }
    if (path.empty() && request.has_cache_account()) {
      fail(Fault::bad_input, "--user needs --cache-path");
    }
  }

  void refuse_own_fields(const v1::BenchRequest& other) const override {
    if (!other.cache_path().empty() || other.has_cache_account()) {
      fail(Fault::bad_input, "only startup takes cache_path and cache_account");
    }
  }

  void fill_defaults(v1::BenchRequest& request) const override {
    request.set_precision(v1::FP32);
    if (request.samples() == 0) request.set_samples(3);
  }

  [[nodiscard]] std::string describe_problem(const v1::BenchRequest& request) const override {
    return describe_size(request, {});
  }

  [[nodiscard]] std::string summarize(const v1::BenchResult& result) const override {
    const auto device = result.rank_reports().empty() ? "" : result.rank_reports(0).device();
    if (!result.verified())
      return fmt::format("startup on {}: WRONG: {}\n", device, result.failure());
    Table table(
        {"STARTED AS", "TOTAL", "PROCESS", "DRIVER", "CONTEXT", "MODULES", "KERNELS", "COMPILED"});
    for (const auto& scenario : result.scenarios()) {
      std::vector<std::string> cells{std::string(describe_scenario(scenario.kind())), "failed"};
      if (scenario.has_seconds()) {
        cells.back() = format_seconds(scenario.seconds().median());
        for (const auto& phase : scenario.phases())
          cells.push_back(format_seconds(phase.seconds()));
        cells.push_back(std::to_string(scenario.compiled_modules()));
      }
      table.add(std::move(cells));
    }
    auto text = fmt::format("startup on {}: median of {}, verified, checksum {}\n{}", device,
                            counted(result.request().samples(), "start"), result.checksum(),
                            table.render(2));
    for (const auto& line : result.advice()) text += printable(line) + '\n';
    return text;
  }

  void export_series(const v1::BenchResult& result, const GaugeLabels& /*labels*/,
                     const AddGauge& gauge) const override {
    if (result.share().by_user()) return;  // The names of the phases become labels.
    for (const auto& scenario : result.scenarios()) {
      if (!scenario.has_seconds()) continue;
      GaugeLabels own{{"scenario", name_of(scenario.kind())}};
      gauge("preheat_startup_scenario_compiled_modules",
            "Modules that the start-up benchmark had to compile.", scenario.compiled_modules(),
            own);
      for (const auto& phase : scenario.phases()) {
        own["phase"] = phase.phase();
        gauge("preheat_startup_scenario_seconds",
              "A phase of the start-up benchmark, by how its workload was started.",
              phase.seconds(), own);
      }
    }
  }
};

}  // namespace

const BenchmarkDefinition& startup_definition() {
  static const StartupDefinition definition;
  return definition;
}

std::string_view describe_scenario(Scenario::Kind kind) {
  switch (kind) {
    case Scenario::NATIVE: return "native code";
    case Scenario::COLD_CACHE: return "PTX, cold cache";
    case Scenario::WARM_CACHE: return "PTX, warm local cache";
    case Scenario::CACHE_ON_PATH: return "PTX, warm cache on the path";
    case Scenario::SMALL_CACHE: return "PTX, cache too small";
    default: return "unknown";
  }
}

std::vector<std::string> advise_on_startup(const v1::BenchResult& result) {
  const auto* native = find_scenario(result, Scenario::NATIVE);
  const auto* cold = find_scenario(result, Scenario::COLD_CACHE);
  const auto* warm = find_scenario(result, Scenario::WARM_CACHE);
  if (native == nullptr || cold == nullptr || warm == nullptr) return {};
  std::vector<std::string> advice{fmt::format(
      "Compiling adds {} to a cold start: build for this GPU (preheat inspect names the flag), or "
      "run preheat warm first.",
      format_seconds(std::max(0.0, loading_seconds(*cold) - loading_seconds(*native))))};
  if (cold->compiled_modules() == 0 || warm->compiled_modules() > 0) {
    advice.emplace_back("The driver kept nothing in a local cache: check that TMPDIR has room.");
  }
  if (const auto* there = find_scenario(result, Scenario::CACHE_ON_PATH)) {
    advice.push_back(advise_on_path(result.request().cache_path(), *there, *warm));
  }
  if (const auto* small = find_scenario(result, Scenario::SMALL_CACHE);
      small != nullptr && small->compiled_modules() > 0) {
    advice.push_back(fmt::format(
        "A cache of half the needed size adds {} to every start: set CUDA_CACHE_MAXSIZE to "
        "4294967296, as preheat does for managed caches.",
        format_seconds(std::max(0.0, loading_seconds(*small) - loading_seconds(*warm)))));
  }
  if (const double driver = phase_seconds(*native, "driver"); driver > 1) {
    advice.push_back(
        fmt::format("The driver takes {} to start: check that nvidia-persistenced is running.",
                    format_seconds(driver)));
  }
  return advice;
}

}  // namespace preheat
