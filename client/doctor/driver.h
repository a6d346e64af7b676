/// The GPUs' driver, and preheat's back end for it. No GPU is given any work.
#pragma once

#include <map>

#include "client/doctor/node_facts.h"

namespace preheat::client::doctor {

/// A GPU on the PCI bus that is meant for computing.
struct Card {
  v1::Vendor vendor = v1::VENDOR_UNSPECIFIED;
  std::string address;
  /// The kernel's driver that is bound to it, or empty.
  std::string driver;
};

struct DriverFacts {
  std::vector<Card> cards;
  v1::Inventory inventory;
  /// Why the back end for a vendor's GPUs cannot be loaded.
  std::map<v1::Vendor, std::string> back_end_errors;
  /// In a job or a container, which may have been given only some of the GPUs.
  bool is_confined = false;
};

[[nodiscard]] Findings diagnose_driver(NodeFacts& known);

[[nodiscard]] Findings judge_driver(const NodeFacts& known, const DriverFacts& facts);

}  // namespace preheat::client::doctor
