#include "daemon/cache/agent/agent.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>

#include "common/cuda_cache.h"
#include "common/error.h"
#include "common/text.h"
#include "common/units.h"
#include "daemon/cache/agent/eviction.h"
#include "daemon/cache/agent/gpu_use.h"
#include "daemon/cache/model/layout.h"

namespace preheat::daemon {
namespace {

using namespace std::chrono_literals;
using Request = internal::AgentRequest;

/// The tools whose cache is empty for this driver and not for another.
std::set<std::string> tools_with_new_driver(const Contents& contents,
                                            std::set<std::string> elsewhere) {
  std::set<std::string> here;
  for (const auto& [key, record] : contents.ledger().records()) {
    if (record.shape.content_files == 0 || !record.shape.tool->row().per_driver()) continue;
    (contents.toolbox().is_current(key) ? here : elsewhere).insert(record.shape.tool->name());
  }
  std::erase_if(elsewhere, [&](const std::string& tool) { return here.contains(tool); });
  return elsewhere;
}

/// The job can put anything there, a pipe included.
std::string read_notes(const fs::path& file) {
  const Descriptor notes(open(file.c_str(), O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC));
  if (!notes || !stamp_of(notes.get())) return "";
  std::string text(64 * kibibyte, '\0');
  text.resize(read_up_to(notes.get(), text.data(), text.size(), file));
  return text;
}

/// Indexes do not travel, and eviction takes them like any other file.
void ensure_indexes(const internal::AgentSetup& setup, const internal::Platform& platform) {
  if (platform.driver().empty()) return;
  for (const auto& tool : setup.tools()) {
    if (!tool.formats().contains("cuda")) continue;
    ensure_cuda_index(fs::path(setup.directory()) / tool_directory(platform, tool));
  }
}

void report_trim(const std::optional<v1::Footprint>& freed, internal::AgentReply& reply) {
  reply.set_in_use(!freed);
  if (freed) *reply.mutable_freed() = *freed;
}

}  // namespace

Keeper::Keeper(internal::AgentSetup setup, Send send)
    : state_(std::move(setup)),
      send_(std::move(send)),
      next_platform_(state_.setup.platform()),
      loaded_(loading_.get_future()),
      reporter_([this] { return report_news(); }, Deadline::max()),
      gpu_watcher_([this] { return look_for_gpu_use(); }, Deadline::max()) {
  for (const auto& id : state_.setup.running_jobs()) {
    const auto roster = state_.roster.lock();
    auto& job = roster->add(id, state_.setup.platform().name(), Clock::time_point());
    job.activity.set_counts_incomplete(true);  // Nobody saw its reads for a while.
  }
  if (!state_.setup.sharing().store().empty()) {
    sharing_.emplace(state_, [this] {
      unsaved_ = true;
      reporter_.request(after(200ms));
    });
  }
  std::thread([this] {
    try {
      load();
    } catch (const std::exception&) {
      loading_.set_exception(std::current_exception());
      return;
    }
    loaded_ok_ = true;
    loading_.set_value();
    reporter_.request(after(1s));
    watch();
  }).detach();
}

void Keeper::load() {
  const auto& resumed = state_.setup.running_jobs();
  const auto contents = state_.contents.lock();
  std::error_code ignored;
  fs::remove_all(private_directory(contents->root()) / "stage", ignored);
  contents->load({resumed.begin(), resumed.end()});
  // The directories of jobs that ended while no keeper was there.
  for (const auto& directory : contents->watcher().directories()) {
    const auto parts = split(directory, "/");
    if (parts.size() != 2 || !parts[1].starts_with("job-")) continue;
    if (!state_.roster.lock()->jobs().contains(std::string(parts[1].substr(4)))) {
      contents->remove_tree(directory);
    }
  }
}

void Keeper::watch() {
  const int events = state_.contents.lock()->watcher().descriptor();
  for (;;) {
    if (wait_until_ready(events, POLLIN, Deadline::max())) state_.catch_up(*state_.contents.lock());
    unsaved_ = true;
    std::this_thread::sleep_for(2ms);  // A burst of events then costs the job one wake-up of ours.
  }
}

void Keeper::save() {
  if (!loaded_ok_) return;
  unsaved_ = false;
  state_.current_contents()->save();
}

Deadline Keeper::report_news() {
  const auto start = Clock::now();
  internal::AgentReply news;
  const bool changed = unsaved_;
  try {
    if (changed) save();
  } catch (const std::exception& error) {
    news.set_error(printable(error.what()));
  }
  if (changed) send(std::move(news), true);
  // Both take longer as the caches grow, and must stay a small part of a core.
  return after(std::max<Clock::duration>(2s, 100 * (Clock::now() - start)));
}

Deadline Keeper::look_for_gpu_use() {
  const auto& files = state_.setup.gpu_files();
  const auto start = Clock::now();
  const auto active = jobs_using(std::vector(files.begin(), files.end()));
  auto next = Deadline::max();
  for (const auto roster = state_.roster.lock(); auto& [id, job] : roster->jobs()) {
    const auto age = std::max(start - job.starts_at, Clock::duration::zero());
    if (job.activity.has_first_gpu_use_seconds() || job.starts_at == Clock::time_point()) continue;
    if (active.contains(id)) {
      job.activity.set_first_gpu_use_seconds(Seconds(age).count());
    } else if (age < 2h) {
      // Right to about 5%, at a cost that falls as the job ages.
      next = std::min(
          next, after(std::max<Clock::duration>({25ms, age / 20, 20 * (Clock::now() - start)})));
    }
  }
  return next;
}

v1::CacheUsage Keeper::usage() {
  const auto contents = state_.current_contents();
  auto usage = measure_usage(*contents);
  if (sharing_) sharing_->describe(*contents, usage);
  const auto news = state_.news.lock();
  usage.set_store_problem(news->store_problem);
  const auto losses = contents->watcher().losses();
  news->activity.set_lost_events(news->activity.lost_events() + losses - losses_reported_);
  losses_reported_ = losses;
  return usage;
}

void Keeper::send(internal::AgentReply reply, bool with_usage) {
  // Held while the usage is measured, so that an older one never overtakes a newer one.
  std::unique_lock lock(measuring_, std::defer_lock);
  if (with_usage) {
    lock.lock();
    *reply.mutable_usage() = usage();
  }
  state_.news.lock()->activity.Swap(reply.mutable_activity());
  send_(reply);
}

void Keeper::prepare_job(const Request::Prepare& job) {
  const Deadline starts_at(std::chrono::nanoseconds(job.starts_at_nanoseconds()));
  state_.roster.lock()->add(job.job_id(), job.platform().name(), starts_at);
  *next_platform_.lock() = job.platform();
  const fs::path root = state_.setup.directory();
  fs::create_directories(root / job_directory(job.platform().name(), job.job_id()));
  for (const auto& tool : state_.setup.tools()) {
    for (const auto& [variable, subdirectory] : tool.directories()) {
      fs::create_directories(root / tool_directory(job.platform(), tool) / subdirectory);
    }
  }
  ensure_indexes(state_.setup, job.platform());  // The job may not wait for begin_job.
}

void Keeper::begin_job(const std::string& id) {
  const auto with_job = [&](const std::function<void(RunningJob&)>& change) {
    const auto roster = state_.roster.lock();
    if (roster->jobs().contains(id)) change(roster->jobs().at(id));
  };
  std::optional<Deadline> starts_at;
  {
    const auto contents = state_.current_contents();
    state_.toolbox.set_platform(*next_platform_.lock());
    with_job([&](RunningJob& job) {
      starts_at = job.starts_at;
      job.losses_at_start = contents->watcher().losses();
      // The daemon holds a job back for most of a second, and lets it go soon after its wait.
      if (Clock::now() > std::max(job.starts_at, job.prepared_at + 500ms) + 200ms) {
        job.activity.set_counts_incomplete(true);
      }
      contents->ledger().begin_job(id);
    });
  }
  if (!starts_at) return;
  state_.trim();
  const bool restored = !sharing_ || sharing_->restore(*starts_at);
  auto elsewhere = sharing_ ? sharing_->tools_of_other_drivers() : std::set<std::string>();
  // Under this lock, so that nothing is half replaced when the job is let go.
  const auto contents = state_.current_contents();
  ensure_indexes(state_.setup, contents->toolbox().platform());
  auto new_driver = tools_with_new_driver(*contents, std::move(elsewhere));
  with_job([&](RunningJob& job) {
    job.starts_at = std::min(job.starts_at, Clock::now());
    job.tools_with_new_driver = std::move(new_driver);
    job.activity.set_restore_late(!restored);
  });
  if (!state_.setup.gpu_files().empty()) gpu_watcher_.request(after(25ms));
}

v1::JobActivity Keeper::describe_job(const std::string& id) {
  if (const auto contents = state_.contents.lock(); contents->watcher().has_blind_spots()) {
    contents->rescan();
  }
  const auto measured = usage();
  const auto contents = state_.current_contents();
  RunningJob job;
  if (const auto roster = state_.roster.lock(); roster->jobs().contains(id)) {
    job = roster->jobs().at(id);
  } else {
    fail(Fault::unavailable, "the cache keeper does not know job {}", id);
  }
  if (contents->watcher().losses() > job.losses_at_start || contents->watcher().has_blind_spots()) {
    job.activity.set_counts_incomplete(true);
  }
  const auto notes = read_notes(contents->root() / notes_file(job.platform, id));
  return report_job(job, contents->ledger().counts_of(id), measured, notes, state_.toolbox.tools());
}

v1::JobActivity Keeper::finish_job(const std::string& id) {
  auto activity = describe_job(id);
  const auto contents = state_.current_contents();
  internal::CacheActivity totals;
  contents->ledger().end_job(id, eviction_time(), totals);
  const auto platform = state_.roster.lock()->jobs()[id].platform;
  contents->remove_tree(job_directory(platform, id));
  state_.roster.lock()->remove(id);
  state_.add_news(totals);
  return activity;
}

void Keeper::clear(internal::AgentReply& reply) {
  {
    const auto contents = state_.current_contents();
    auto& ledger = contents->ledger();
    ledger.mark_cleared();
    if (sharing_) ledger.set_generation(ledger.generation() + 1, /*clear_pending=*/true);
    contents->save();
  }
  report_trim(state_.trim(state_.setup.max_age_seconds()), reply);
  if (!sharing_) return;
  try {
    sharing_->sync();
  } catch (const Error& error) {
    fail(error.fault(), "this node is cleared, and the shared store will be once it works: {}",
         error.what());
  }
}

void Keeper::answer(const Request& request, internal::AgentReply& reply) {
  *state_.allowance.lock() = request.allowance();
  mkdir(private_directory(state_.setup.directory()).c_str(), 0700);
  if (sharing_) sharing_->pause(request.sharing_paused());
  if (request.has_prepare()) return prepare_job(request.prepare());
  loaded_.get();
  switch (request.command_case()) {
    case Request::kBeginJob: return begin_job(request.begin_job());
    case Request::kDescribeJob: *reply.mutable_job() = describe_job(request.describe_job()); return;
    case Request::kFinishJob: *reply.mutable_job() = finish_job(request.finish_job()); return;
    case Request::kTrim: return report_trim(state_.trim(request.trim().unused_seconds()), reply);
    case Request::kClear: return clear(reply);
    case Request::kSurvey: return report_trim(state_.trim(), reply);
    case Request::kSync:
      if (sharing_) reply.MergeFrom(sharing_->sync());
      return;
    default: fail(Fault::unavailable, "the cache keeper is of another release; restart preheatd");
  }
}

void Keeper::handle(const Request& request) {
  internal::AgentReply reply;
  reply.set_id(request.id());
  try {
    answer(request, reply);
  } catch (const std::exception& error) {
    reply.set_error(printable(error.what()));
  }
  const bool is_loaded = !request.has_prepare() && loaded_ok_;
  send(std::move(reply), is_loaded && !request.has_begin_job());
  if (!is_loaded) return;
  if (request.has_finish_job()) state_.trim();
  if (sharing_ && (request.has_finish_job() || request.has_survey())) sharing_->publish_soon();
  unsaved_ = true;
  if (request.has_finish_job()) reporter_.request(after(200ms));
}

}  // namespace preheat::daemon
