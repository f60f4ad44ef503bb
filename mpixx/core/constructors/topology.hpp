// Makes communicators with a topology, by the rules in constructors.hpp. Ranks are never reordered.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "mpixx/core/comm/topology.hpp"

namespace mpixx::detail {

/// This process's rank in a grid or graph of `size` ranks made from `parent`, or `undefined`.
int mapped_rank(const comm_state& parent, int size);

std::shared_ptr<comm_state> create_cartesian(comm_state& parent, grid shape);
/// Implements MPI_Cart_sub. `kept` has an entry for each dimension.
std::shared_ptr<comm_state> create_subgrid(comm_state& parent, const std::vector<bool>& kept);
std::shared_ptr<comm_state> create_graph(comm_state& parent, graph shape);

struct edge {
  int source;
  int destination;
  int weight = 0;  ///< Significant only in a weighted graph.
};

/// Implements MPI_Dist_graph_create_adjacent: each rank lists its own edges, in the order it wants.
std::shared_ptr<comm_state> create_adjacent_graph(comm_state& parent,
                                                  std::span<const edge> incoming,
                                                  std::span<const edge> outgoing, bool weighted,
                                                  info hints = {});
/// Implements MPI_Dist_graph_create: any rank may name any edge.
std::shared_ptr<comm_state> create_distributed_graph(comm_state& parent,
                                                     std::span<const edge> edges, bool weighted,
                                                     info hints = {});

}  // namespace mpixx::detail
