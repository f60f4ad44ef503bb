// Records which ranks of a communicator share a node.
#pragma once

#include <memory>
#include <span>
#include <vector>

namespace mpixx::detail {
struct comm_state;

namespace collective {

/// Nodes are numbered in the order of their lowest ranks.
struct node_map {
  /// `names` has a number for each rank, which is equal for the ranks of one node.
  explicit node_map(std::span<const int> names);

  /// Returns null unless there are several nodes and one of them has several ranks. Every rank gets
  /// the same map without communicating. The caller holds the lane.
  static std::shared_ptr<const node_map> of(comm_state& comm);

  std::vector<int> node_of;
  std::vector<std::vector<int>> members;  ///< Each node's ranks, in ascending order.
  bool in_rank_order = true;              ///< Each node has consecutive ranks.
  bool oversubscribed = false;            ///< This process's node has more ranks than cores.
};

}  // namespace collective
}  // namespace mpixx::detail
