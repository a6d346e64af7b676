/// Follows /dev/kmsg, or a growing file or a FIFO of its records. It never blocks.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "common/deadline.h"
#include "common/file.h"
#include "preheat/v1/health_records.pb.h"

namespace preheat::daemon::health {

struct KernelMessage {
  std::string_view text;
  google::protobuf::Timestamp logged_at;
  /// It is from before the log was first read in this boot.
  bool is_old = false;
};

class KernelLog {
 public:
  using Handler = std::function<void(const KernelMessage&)>;

  explicit KernelLog(fs::path file) : file_(std::move(file)) {}

  /// Hands on the kernel's own messages from the position in `place`, and advances that. Returns
  /// true if it stopped at the deadline. Throws when the log cannot be read, and tries again next
  /// time.
  bool read(v1::KernelLogRecord& place, Deadline deadline, const Handler& handle);

  /// Records that the kernel overwrote before they were read.
  [[nodiscard]] std::uint64_t lost_records() const { return lost_records_; }

 private:
  void open(v1::KernelLogRecord& place);
  [[nodiscard]] bool was_replaced(const v1::KernelLogRecord& place) const;
  void take_lines(std::string_view bytes, v1::KernelLogRecord& place, const Handler& handle);
  void take_record(std::string_view line, v1::KernelLogRecord& place, const Handler& handle);

  fs::path file_;
  Descriptor descriptor_;
  std::string file_id_;
  bool is_regular_ = false;
  bool is_device_ = false;
  /// The end has been reached once, so whatever is read now has just been logged.
  bool is_live_ = false;
  /// The start of a line whose end has not come yet, and the whole length of that so far.
  std::string partial_;
  std::uint64_t partial_bytes_ = 0;
  std::uint64_t lost_records_ = 0;
};

}  // namespace preheat::daemon::health
