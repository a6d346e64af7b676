#include "client/fleet/report.h"

namespace preheat::client {

void add_response(v1::FleetReport& report, const std::string& node,
                  const google::protobuf::Message& response) {
  auto& entry = *report.add_nodes();
  entry.set_name(node);
  const auto& type = *v1::FleetReport::Node::descriptor();
  for (int index = 0; index < type.field_count(); ++index) {
    if (type.field(index)->message_type() != response.GetDescriptor()) continue;
    v1::FleetReport::Node::GetReflection()
        ->MutableMessage(&entry, type.field(index))
        ->CopyFrom(response);
    return;
  }
  throw std::logic_error(fmt::format("FleetReport has no field for {}", response.GetTypeName()));
}

}  // namespace preheat::client
