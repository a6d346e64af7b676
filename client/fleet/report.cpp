#include "client/fleet/report.h"

namespace preheat::client {

void add_answer(v1::FleetReport& report, const std::string& node,
                const google::protobuf::Message& answer) {
  auto& entry = *report.add_nodes();
  entry.set_name(node);
  const auto& type = *v1::FleetReport::Node::descriptor();
  for (int index = 0; index < type.field_count(); ++index) {
    if (type.field(index)->message_type() != answer.GetDescriptor()) continue;
    v1::FleetReport::Node::GetReflection()
        ->MutableMessage(&entry, type.field(index))
        ->CopyFrom(answer);
    return;
  }
  throw std::logic_error("FleetReport has no field for " + answer.GetTypeName());
}

}  // namespace preheat::client
