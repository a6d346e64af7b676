#include "daemon/cache/store/store.h"

#include <thread>

#include "common/digest.h"
#include "common/store_template.h"
#include "daemon/cache/store/pack.h"

namespace preheat::daemon::cache {
namespace {

/// A store that moves less than this counts as hung.
constexpr double slowest_bytes_per_second = 1e6;

}  // namespace

internal::StoreResponse Store::call(internal::StoreRequest request, std::uint64_t bytes) {
  if (directory_.empty())
    directory_ =
        expand_store_template(access_.settings.store(), access_.uid, find_user(access_.uid));
  request.set_directory(directory_);
  if (!worker_ && abandoned_children().still_stuck >= 2) {
    fail(Fault::unavailable, "{} has left earlier store workers stuck in the kernel",
         directory_.string());
  }
  if (!worker_ || worker_->process().wait(Clock::now())) worker_ = access_.spawner.spawn();
  internal::StoreResponse response;
  try {
    const Seconds limit(access_.settings.timeout_seconds() +
                        static_cast<double>(bytes) / slowest_bytes_per_second);
    worker_->call(request, response, after(limit));
  } catch (const Error& error) {
    worker_.reset();
    fail(Fault::unavailable, "{}: {}", directory_.string(), error.what());
  }
  if (!response.error().empty()) fail(Fault::unavailable, "{}", response.error());
  return response;
}

Listing Store::list() {
  internal::StoreRequest request;
  request.set_list(true);
  const auto response = call(std::move(request));
  return read_listing(std::vector(response.names().begin(), response.names().end()));
}

std::optional<std::string> Store::read(const PackName& pack, std::uint64_t offset,
                                       std::uint64_t bytes) {
  if (pack.bytes > 2 * full_pack_bytes + largest_entry_bytes) throw DamagedPack("it is too large");
  internal::StoreRequest request;
  request.mutable_read()->set_name(pack.name);
  request.mutable_read()->set_offset(offset);
  request.mutable_read()->set_bytes(bytes);
  auto response = call(std::move(request), bytes);
  if (response.outcome() == internal::StoreResponse::CONFLICT) return std::nullopt;
  if (response.outcome() == internal::StoreResponse::UNSAFE)
    throw ForeignPack("it is not the user's alone");
  if (response.size() != pack.bytes) {
    // Another release's may be named otherwise.
    if (offset == 0) static_cast<void>(head_length(response.content()));
    throw DamagedPack("its length is not the one in its name");
  }
  return std::move(*response.mutable_content());
}

Store::Draft::Draft(Store& store) : store_(store), name_("draft." + random_name()) {}

Store::Draft::~Draft() {
  // Without a worker the store has just hung, and is not waited for again.
  if (committed_ || sent_ == 0 || !store_.worker_) return;
  try {
    store_.remove({&name_, 1});
  } catch (const std::exception&) {
    // A later publisher removes it as debris.
  }
}

void Store::Draft::append(std::string_view bytes) {
  part_ += bytes;
  if (part_.size() >= store_part_bytes) send({});
}

void Store::Draft::commit(const std::string& name, const std::string& header) {
  internal::StoreRequest request;
  request.mutable_write()->set_name(name);
  request.mutable_write()->set_header(header);
  send(std::move(request));
  committed_ = true;
}

void Store::Draft::send(internal::StoreRequest request) {
  const auto bytes = part_.size();
  auto& access = store_.access_;
  auto turn = Clock::now();
  {
    const auto next = access.next_write.lock();
    turn = std::max(turn, *next);
    *next = turn + std::chrono::duration_cast<Clock::duration>(Seconds(
                       static_cast<double>(bytes) / access.settings.publish_bytes_per_second()));
  }
  std::this_thread::sleep_until(turn);
  auto& write = *request.mutable_write();
  write.set_draft(name_);
  write.set_offset(sent_);
  write.set_content(std::exchange(part_, {}));
  sent_ += bytes;
  // The last part waits for all of the file to reach the disk.
  const auto awaited = write.name().empty() ? bytes : sent_;
  store_.call(std::move(request), awaited);
}

void Store::set_aside(const PackName& pack) {
  internal::StoreRequest request;
  request.mutable_rename()->set_from(pack.name);
  request.mutable_rename()->set_to("damaged." + pack.name);
  call(std::move(request));
}

bool Store::mark(const std::string& name, Seconds lifetime) {
  internal::StoreRequest request;
  request.mutable_mark()->set_name(name);
  request.mutable_mark()->set_unless_younger_seconds(lifetime.count());
  return call(std::move(request)).outcome() != internal::StoreResponse::CONFLICT;
}

void Store::remove(std::span<const std::string> names, Seconds older_than) {
  constexpr std::size_t batch = 64;  // So that a long list does not run into the time-out.
  for (; !names.empty(); names = names.subspan(std::min(batch, names.size()))) {
    internal::StoreRequest request;
    for (const auto& name : names.first(std::min(batch, names.size())))
      request.mutable_remove()->add_names(name);
    request.mutable_remove()->set_older_than_seconds(older_than.count());
    call(std::move(request));
  }
}

}  // namespace preheat::daemon::cache
