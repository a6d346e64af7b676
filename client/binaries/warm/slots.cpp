#include "client/binaries/warm/slots.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/output/printer.h"
#include "common/process.h"
#include "common/text.h"

namespace preheat::client {
namespace {

/// A pipe is opened anew, since O_NONBLOCK on the inherited descriptor would be make's too.
Descriptor open_jobserver(std::string_view address) {
  std::string path;
  if (address.starts_with("fifo:")) {
    path = address.substr(5);
  } else if (const auto reader = parse_number<unsigned>(address.substr(0, address.find(',')))) {
    path = "/proc/self/fd/" + std::to_string(*reader);
  }
  struct stat facts {};
  if (stat(path.c_str(), &facts) != 0 || !S_ISFIFO(facts.st_mode)) return {};
  return Descriptor(open(path.c_str(), O_RDWR | O_NONBLOCK | O_CLOEXEC));
}

}  // namespace

std::string jobserver_in(std::string_view make_flags) {
  std::string_view address;
  for (const auto word : split(make_flags, " ")) {
    if (word == "--") break;  // Variables follow.
    for (const std::string_view option : {"--jobserver-auth=", "--jobserver-fds="}) {
      if (word.starts_with(option)) address = word.substr(option.size());
    }
  }
  return std::string(address);
}

Slots::Slots(std::optional<unsigned> wanted, std::string_view make_flags) {
  const auto address = jobserver_in(make_flags);
  if (wanted || address.empty()) {
    own_ = wanted.value_or(usable_cores());
    return;
  }
  jobserver_ = open_jobserver(address);
  if (!jobserver_)
    print_notice("using one worker: make kept its jobserver; put + before the recipe");
}

bool Slots::allow(std::size_t count) {
  for (char token = 0; own_ + tokens_.size() < count; tokens_ += token) {
    if (!jobserver_ || read(jobserver_.get(), &token, 1) != 1) return false;
  }
  return true;
}

void Slots::keep(std::size_t count) noexcept {
  for (; !tokens_.empty() && own_ + tokens_.size() > count; tokens_.pop_back()) {
    [[maybe_unused]] const auto written = write(jobserver_.get(), &tokens_.back(), 1);
  }
}

}  // namespace preheat::client
