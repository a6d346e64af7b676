#include "client/report/page_frame.h"

#include <ctime>

#include "client/report/style_sheet.h"
#include "common/host_list.h"
#include "common/messages.h"

namespace preheat::client {
namespace {

std::string zone_at(const google::protobuf::Timestamp& moment) {
  const std::time_t seconds = moment.seconds();
  std::tm parts{};
  if (localtime_r(&seconds, &parts) == nullptr || parts.tm_gmtoff == 0) return "UTC";
  const auto minutes = std::abs(parts.tm_gmtoff) / 60;
  return fmt::format("UTC{}{:02}:{:02}", parts.tm_gmtoff < 0 ? '-' : '+', minutes / 60,
                     minutes % 60);
}

}  // namespace

std::string format_zoned_time(const google::protobuf::Timestamp& moment) {
  return format_time(moment) + " " + zone_at(moment);
}

void PageFrame::add(const char* anchor, const char* title, const Html& section) {
  if (section.empty()) return;
  contents.add("<a href='#{}'>{}</a>", anchor, title);
  sections.add("<section id={}><h2>{}</h2>\n{}</section>\n", anchor, title, section);
}

std::string PageFrame::render() const {
  auto scope = fold_hosts(nodes);
  if (scope.size() > 60 && nodes.size() > 1) scope = counted(nodes.size(), "node");
  const Html head(
      "<!DOCTYPE html>\n<html lang=en><head><meta charset=utf-8>\n"
      "<meta http-equiv=Content-Security-Policy "
      "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
      "<meta name=viewport content='width=device-width, initial-scale=1'>\n"
      "<title>preheat {}: {}</title>\n",
      kind, scope);
  const Html body(
      "<body><header><h1><span>preheat {}</span> {}</h1><p>{}</p><nav>{}</nav></header>\n"
      "<main><section id=findings>{}</section>\n{}</main>\n"
      "<footer>{}</footer></body></html>\n",
      kind, scope, origin, contents, top, sections, footer);
  return fmt::format("{}<style>{}</style></head>\n{}", head.markup(), style_sheet, body.markup());
}

}  // namespace preheat::client
