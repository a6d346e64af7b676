#include "client/fleet/node_selection.h"

#include <fcntl.h>

#include <algorithm>
#include <set>

#include "client/fleet/folding.h"
#include "client/fleet/slurm.h"
#include "client/output/printer.h"
#include "common/error.h"
#include "common/file.h"
#include "common/host_list.h"
#include "common/text.h"
#include "common/typed.h"
#include "common/units.h"

namespace preheat::client {
namespace {

constexpr std::size_t max_host_file_bytes = 8 * mebibyte;

/// It may be a pipe or a device, so only reading tells its size.
std::vector<std::string> read_host_file(const fs::path& file) {
  if (file.empty()) fail(Fault::bad_input, "the ^ needs a file's name after it");
  try {
    std::string text(max_host_file_bytes + 1, '\0');
    text.resize(read_up_to(open_file(file, O_RDONLY).get(), text.data(), text.size(), file));
    if (text.size() > max_host_file_bytes) {
      fail(Fault::bad_input, "{} is too large for a host list; the maximum is {}", file.string(),
           format_bytes(max_host_file_bytes));
    }
    return expand_host_file(text, file);
  } catch (const Error& error) {
    fail(Fault::bad_input, "{}", error.what());
  }
}

std::vector<PartitionNode> list_partition_nodes() {
  if (!slurm_is_installed()) {
    fail(Fault::bad_input,
         "-p and --all-nodes need Slurm's commands on the PATH; name the nodes with -w");
  }
  return parse_partition_nodes(ask_slurm({"sinfo", "--all", "--noheader", "--Node",
                                          "--Format=NodeList:0|,PartitionName:0|,StateComplete:0"},
                                         after(std::chrono::seconds(15))));
}

/// srun would wait for the others until somebody resumes them.
std::vector<std::string> hosts_in_service(const std::vector<NodeState>& nodes) {
  std::vector<std::string> usable;
  std::vector<std::string> out;
  for (const auto& node : nodes) {
    (node.is_out() || node.has("not_responding") ? out : usable).push_back(node.name);
  }
  if (usable.empty()) fail(Fault::unavailable, "out of service: {}", describe_nodes(out));
  if (!out.empty()) print_notice("left out, since out of service: " + describe_nodes(out));
  return usable;
}

std::vector<std::string> hosts_among(std::vector<std::string> hosts,
                                     const std::vector<NodeState>& nodes) {
  std::set<std::string> names;
  for (const auto& node : nodes) names.insert(lower_case(node.name));
  std::erase_if(hosts, [&](const std::string& host) {
    return !names.contains(lower_case(without_port(host)));
  });
  if (hosts.empty()) fail(Fault::bad_input, "none of the nodes of -w is in that partition");
  return hosts;
}

}  // namespace

std::vector<PartitionNode> parse_partition_nodes(std::string_view sinfo) {
  std::vector<PartitionNode> nodes;
  for (const auto line : split(sinfo, "\n")) {
    const auto fields = split(line, "|");
    if (fields.size() != 3) continue;
    nodes.push_back({std::string(trim(fields[1])),
                     {.name = std::string(trim(fields[0])), .state = lower_case(trim(fields[2]))}});
  }
  return nodes;
}

std::vector<NodeState> nodes_in(const std::vector<std::string>& partitions,
                                const std::vector<PartitionNode>& known) {
  std::set<std::string> all;
  for (const auto& each : known) all.insert(each.partition);
  for (const auto& partition : partitions) {
    if (all.contains(partition)) continue;
    fail(Fault::bad_input, "Slurm has no nodes in a partition \"{}\"{}", printable(partition, 80),
         suggestion(partition, std::vector(all.begin(), all.end())));
  }
  std::vector<NodeState> nodes;
  std::set<std::string> seen;
  for (const auto& [partition, node] : known) {
    const bool is_wanted = partitions.empty() || std::ranges::count(partitions, partition) > 0;
    if (is_wanted && seen.insert(node.name).second) nodes.push_back(node);
  }
  if (nodes.empty()) fail(Fault::unavailable, "Slurm's partitions have no nodes");
  return nodes;
}

void NodeSelection::add_options(std::vector<Command::Option>& options) {
  const auto add_hosts = [this](std::string_view text) {
    text = trim(text);
    const auto more = text.starts_with('^') ? read_host_file(text.substr(1)) : expand_hosts(text);
    listed_ = listed_.empty() ? more : expand_hosts(join(listed_, ",") + "," + join(more, ","));
  };
  const auto add_partitions = [this](std::string_view typed) {
    const auto text = plain_typing(typed);
    // sinfo puts a star after the default partition.
    const auto names = split(text, ", \t\r\n*");
    if (names.empty()) fail(Fault::bad_input, "it is empty");
    partitions_.insert(partitions_.end(), names.begin(), names.end());
  };
  const bool is_job = purpose_ == Purpose::job;
  options.insert(
      options.end(),
      {{.names = "-w,--nodelist",
        .value_name = "HOSTS",
        .help = "These nodes, such as 'gpu[001-512]', or ^FILE",
        .set = add_hosts,
        .repeated = true},
       {.names = "-p,--partition",
        .value_name = "NAME",
        .help = is_job ? "Slurm's partition. Without -w, all of its nodes that are in service"
                       : "The nodes of this Slurm partition. With -w, those that are in both",
        .set = add_partitions,
        .repeated = true},
       flag("--all-nodes",
            is_job ? "All of Slurm's nodes that are in service" : "All of Slurm's nodes",
            wants_all_)});
}

const std::vector<std::string>& NodeSelection::hosts() const {
  if (!hosts_ && !needs_slurm()) return listed_;
  if (!hosts_) hosts_ = select();
  return *hosts_;
}

std::vector<std::string> NodeSelection::select() const {
  if (!listed_.empty() && wants_all_) fail(Fault::bad_input, "give -w or --all-nodes, not both");
  if (!listed_.empty() && purpose_ == Purpose::job) return listed_;
  const auto nodes = nodes_in(partitions_, list_partition_nodes());
  if (!listed_.empty()) return hosts_among(listed_, nodes);
  if (purpose_ == Purpose::job) return hosts_in_service(nodes);
  std::vector<std::string> names(nodes.size());
  std::ranges::transform(nodes, names.begin(), &NodeState::name);
  return names;
}

}  // namespace preheat::client
