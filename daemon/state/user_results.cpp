// The part of State that keeps users' benchmark results, where they cannot push out an operator's.
#include "daemon/state/state.h"

namespace preheat::daemon {
namespace {

constexpr std::int64_t max_results_per_user = 100;
constexpr std::int64_t max_user_results = 1000;

}  // namespace

bool State::add_user_result(const v1::BenchResult& result) {
  const auto& request = result.request();
  const auto uid = result.share().uid();
  file_.run(
      "DELETE FROM user_results WHERE id <= (SELECT max(id) FROM user_results) - ?1 OR id IN "
      "(SELECT id FROM user_results WHERE uid = ?2 ORDER BY id DESC LIMIT -1 OFFSET ?3)",
      {max_user_results - 1, uid, max_results_per_user - 1});
  return file_
      .run(
          "INSERT INTO user_results (uid, benchmark, backend, precision, message) "
          "VALUES (?, ?, ?, ?, ?)",
          {uid, request.benchmark(), request.backend(), request.precision(),
           Database::Blob{result.SerializeAsString()}})
      .has_value();
}

std::vector<v1::BenchResult> State::user_results(std::optional<uid_t> uid, v1::Benchmark benchmark,
                                                 std::uint32_t limit) {
  return select<v1::BenchResult>(
      "SELECT message FROM user_results WHERE ?1 IN (-1, uid) AND "
      "?2 IN (0, benchmark) ORDER BY id DESC LIMIT ?3",
      {uid ? std::int64_t{*uid} : -1, benchmark, limit});
}

std::vector<v1::BenchResult> State::latest_user_results() {
  return select<v1::BenchResult>(
      "SELECT message FROM user_results WHERE id IN "
      "(SELECT max(id) FROM user_results GROUP BY benchmark, backend, precision)");
}

}  // namespace preheat::daemon
