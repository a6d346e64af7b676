#include "daemon/cache/store/store.h"

#include <thread>

#include "common/store_template.h"
#include "daemon/cache/store/pack.h"

namespace preheat::daemon::cache {
namespace {

/// A store that moves less than this counts as hung.
constexpr double slowest_bytes_per_second = 1e6;

}  // namespace

void Store::start_worker() {
  if (worker_ && !worker_->process().wait(Clock::now())) return;
  // By this path the program can be run even where its directory is closed to the user.
  worker_ = std::make_unique<ChildChannel>(Launch{.arguments = {"/proc/self/exe", "store-worker"},
                                                  .environment = current_environment(),
                                                  .errors = -1},
                                           gibibyte);
}

internal::StoreResponse Store::call(internal::StoreRequest request, std::uint64_t bytes) {
  if (directory_.empty())
    directory_ = expand_store_template(settings_.store(), uid_, find_user(uid_));
  request.set_directory(directory_);
  if (!worker_ && abandoned_children().still_stuck >= 2) {
    fail(Fault::unavailable, "{} has left earlier store workers stuck in the kernel",
         directory_.string());
  }
  start_worker();
  internal::StoreResponse response;
  try {
    const Seconds limit(settings_.timeout_seconds() +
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

std::optional<std::string> Store::read(const PackName& pack, std::uint64_t bytes) {
  if (pack.bytes > 2 * full_pack_bytes + largest_entry_bytes) throw DamagedPack("it is too large");
  internal::StoreRequest request;
  request.mutable_read()->set_name(pack.name);
  request.mutable_read()->set_bytes(bytes);
  auto response = call(std::move(request), bytes);
  if (response.outcome() == internal::StoreResponse::CONFLICT) return std::nullopt;
  if (response.outcome() == internal::StoreResponse::UNSAFE)
    throw ForeignPack("it is not the user's alone");
  if (response.size() != pack.bytes) {
    static_cast<void>(
        head_length(response.content()));  // Another release's may be named otherwise.
    throw DamagedPack("its length is not the one in its name");
  }
  return std::move(*response.mutable_content());
}

void Store::write(const PackName& pack, std::string content) {
  std::this_thread::sleep_until(next_write_);
  next_write_ =
      after(Seconds(static_cast<double>(pack.bytes) / settings_.publish_bytes_per_second()));
  internal::StoreRequest request;
  request.mutable_write()->set_name(pack.name);
  request.mutable_write()->set_content(std::move(content));
  call(std::move(request), pack.bytes);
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
