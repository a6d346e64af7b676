#include "daemon/health/kernel_log.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>

#include <google/protobuf/util/time_util.h>

#include "common/error.h"
#include "common/messages.h"
#include "common/process.h"

namespace preheat::daemon::health {
namespace {

/// The kernel refuses to read into less than its longest record.
constexpr std::size_t max_record_bytes = 8192;

std::string file_id_of(const struct stat& status) {
  return S_ISREG(status.st_mode) ? fmt::format("{}:{}", status.st_dev, status.st_ino) : "stream";
}

/// The service's sandbox hides /dev/kmsg, so systemd opens it and hands it over as descriptor 3.
Descriptor from_systemd(const fs::path& file) {
  if (file != "/dev/kmsg" || environment_variable("LISTEN_FDNAMES") != "kmsg" ||
      environment_variable("LISTEN_PID") != std::to_string(getpid())) {
    return {};
  }
  // systemd hands it over in blocking mode.
  if (fcntl(3, F_SETFL, O_NONBLOCK) != 0) return {};
  return Descriptor(fcntl(3, F_DUPFD_CLOEXEC, 0));
}

/// The kernel's clock drifts from ours by minutes a year, so this is only for what we have missed.
google::protobuf::Timestamp time_of_record(std::uint64_t microseconds_since_boot) {
  const auto uptime =
      std::chrono::duration_cast<std::chrono::microseconds>(Clock::now().time_since_epoch());
  const auto now = static_cast<std::uint64_t>(uptime.count());
  const auto age = static_cast<std::int64_t>(now - std::min(now, microseconds_since_boot));
  return timestamp_now() - google::protobuf::util::TimeUtil::MicrosecondsToDuration(age);
}

}  // namespace

void KernelLog::open(v1::KernelLogRecord& place) {
  auto descriptor = from_systemd(file_);
  if (!descriptor) descriptor = open_file(file_, O_RDONLY | O_NONBLOCK | O_NOCTTY);
  struct stat status {};
  if (fstat(descriptor.get(), &status) != 0) fail_errno("cannot read {}", file_.string());
  file_id_ = file_id_of(status);
  is_regular_ = S_ISREG(status.st_mode);
  is_device_ = S_ISCHR(status.st_mode);
  const bool is_shorter =
      is_regular_ && static_cast<std::uint64_t>(status.st_size) < place.position();
  if (!place.file_id().empty() && (place.file_id() != file_id_ || is_shorter)) {
    place.set_file_id(file_id_);
    place.set_position(0);
  }
  // On the device, 0 is the oldest record. A FIFO cannot seek, and need not.
  lseek(descriptor.get(), is_regular_ ? static_cast<off_t>(place.position()) : 0, SEEK_SET);
  partial_.clear();
  partial_bytes_ = 0;
  descriptor_ = std::move(descriptor);
}

bool KernelLog::was_replaced(const v1::KernelLogRecord& place) const {
  struct stat status {};
  return is_regular_ && stat(file_.c_str(), &status) == 0 &&
         (file_id_of(status) != file_id_ ||
          static_cast<std::uint64_t>(status.st_size) < place.position());
}

bool KernelLog::read(v1::KernelLogRecord& place, Deadline deadline, const Handler& handle) {
  if (!descriptor_) open(place);
  std::array<char, max_record_bytes> buffer{};
  // The end may be seen after the deadline, so that a slow node still catches up with a quiet log.
  for (int reads = 0; reads < 2 || Clock::now() < deadline; ++reads) {
    const auto count = ::read(descriptor_.get(), buffer.data(), buffer.size());
    if (count > 0) {
      take_lines({buffer.data(), static_cast<std::size_t>(count)}, place, handle);
    } else if (count == 0 || errno == EAGAIN) {
      place.set_file_id(file_id_);
      is_live_ = true;
      if (!was_replaced(place)) return false;
      open(place);
    } else if (errno != EPIPE && errno != EINTR) {  // EPIPE: records were overwritten.
      descriptor_ = {};
      fail_errno("cannot read {}", file_.string());
    }
  }
  return true;
}

void KernelLog::take_lines(std::string_view bytes, v1::KernelLogRecord& place,
                           const Handler& handle) {
  while (!bytes.empty()) {
    const auto end = bytes.find('\n');
    const auto piece = bytes.substr(0, end);
    partial_ += piece.substr(0, max_record_bytes - partial_.size());
    partial_bytes_ += piece.size();
    if (end == std::string_view::npos) return;
    take_record(partial_, place, handle);
    if (is_regular_) place.set_position(place.position() + partial_bytes_ + 1);
    partial_.clear();
    partial_bytes_ = 0;
    bytes.remove_prefix(end + 1);
  }
}

void KernelLog::take_record(std::string_view line, v1::KernelLogRecord& place,
                            const Handler& handle) {
  // PRIORITY,SEQUENCE,MICROSECONDS,FLAGS;text
  const auto semicolon = line.find(';');
  const auto fields = split(line.substr(0, semicolon), ",");
  if (semicolon == std::string_view::npos || fields.size() < 3) return;
  const auto priority = parse_number<unsigned>(fields[0]);
  const auto sequence = parse_number<std::uint64_t>(fields[1]);
  const auto microseconds = parse_number<std::uint64_t>(fields[2]);
  if (!priority || !sequence || !microseconds) return;
  if (is_device_) {
    if (*sequence < place.position()) return;
    if (place.position() > 0) lost_records_ += *sequence - place.position();
    place.set_position(*sequence + 1);
  }
  // Only the kernel itself can log with facility 0.
  if (*priority / 8 != 0) return;
  handle({.text = line.substr(semicolon + 1),
          .logged_at = is_live_ ? timestamp_now() : time_of_record(*microseconds),
          .is_old = place.file_id().empty()});
}

}  // namespace preheat::daemon::health
