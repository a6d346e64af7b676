/// What every HTML page has around its sections. It needs no script, no other file and no network.
#pragma once

#include <vector>

#include <google/protobuf/timestamp.pb.h>

#include "client/report/html.h"

namespace preheat::client {

struct PageFrame {
  /// "report".
  std::string kind;
  std::vector<std::string> nodes;
  /// A line under the title.
  std::string origin;
  /// The first section, which has no heading.
  Html top;
  Html footer;
  Html contents;
  Html sections;

  /// An empty section is left out.
  void add(const char* anchor, const char* title, const Html& section);
  [[nodiscard]] std::string render() const;
};

/// "2026-03-01 14:05:09 UTC+02:00". A vendor reads the page in another time zone.
[[nodiscard]] std::string format_zoned_time(const google::protobuf::Timestamp& moment);

}  // namespace preheat::client
