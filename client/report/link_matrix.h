/// Combines the nodes' results of the links benchmark, and shrinks a large matrix to fit a page.
#pragma once

#include <map>

#include "client/report/results.h"

namespace preheat::client {

struct LinkMatrix {
  struct Cell {
    double bytes_per_second = 0;
    double latency_seconds = 0;
    /// The run that measured it found it slow.
    bool is_slow = false;
  };
  using Place = std::pair<std::size_t, std::size_t>;

  /// The columns. The first `rows` are the report's nodes, and the rest their partners outside it.
  std::vector<std::string> names;
  std::size_t rows = 0;
  /// By row and column. The diagonal has the median of a node's links.
  std::map<Place, Cell> cells;
  double typical_bytes_per_second = 0;
  double typical_latency_seconds = 0;
  std::uint64_t message_bytes = 0;
  google::protobuf::Timestamp oldest;
  /// Nodes whose last run used another message size, and so cannot be drawn with the rest.
  std::vector<std::string> other_message_size;
};

/// From each node's newest run across nodes. Where two ends differ, the newer one counts.
[[nodiscard]] LinkMatrix matrix_between_nodes(const v1::Report& report);

/// From the node's newest run among its own ranks.
[[nodiscard]] LinkMatrix matrix_within(const v1::Report::Node& node);

/// Square blocks of `side` nodes, each with its worst cell, so that one slow link still shows.
[[nodiscard]] std::map<LinkMatrix::Place, LinkMatrix::Cell> worst_in_blocks(
    const LinkMatrix& matrix, std::size_t side);

}  // namespace preheat::client
