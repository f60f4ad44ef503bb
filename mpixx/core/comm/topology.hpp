// Communicators with a Cartesian, graph or distributed-graph topology. Ranks are never reordered.
//
// The constructors follow the rules in constructors.hpp.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <variant>
#include <vector>

#include "mpixx/comm/detail/comm_state.hpp"
#include "mpixx/comm/detail/grid.hpp"

namespace mpixx::detail {

/// A graph that every rank knows in full, as MPI_Graph_create takes it.
class graph {
 public:
  /// `ends[n]` is where node `n`'s neighbours end in `edges`. Refuses what is no graph.
  graph(std::span<const int> ends, std::span<const int> edges);

  [[nodiscard]] int size() const noexcept { return static_cast<int>(ends_.size()); }
  [[nodiscard]] std::span<const int> ends() const noexcept { return ends_; }
  [[nodiscard]] std::span<const int> edges() const noexcept { return edges_; }
  [[nodiscard]] std::span<const int> neighbors_of(int rank) const;

 private:
  std::vector<int> ends_;
  std::vector<int> edges_;
};

/// The weights of a rank's own edges, in the order of its sources and destinations.
struct distributed_graph {
  bool weighted = false;
  std::vector<int> source_weights{};
  std::vector<int> destination_weights{};
};

struct topology {
  std::variant<grid, graph, distributed_graph> kind;
  /// This rank's neighbours, in the order of a neighbourhood collective's blocks.
  std::vector<int> sources;
  std::vector<int> destinations;
};

// These refuse a communicator that has no such topology, with errc::topology.
const topology& topology_of(const comm_state& comm);
const grid& grid_of(const comm_state& comm);
const graph& graph_of(const comm_state& comm);
const distributed_graph& distributed_graph_of(const comm_state& comm);

/// This process's rank in a grid or graph of `size` ranks made from `parent`, or `undefined`.
int mapped_rank(const comm_state& parent, int size);

std::shared_ptr<comm_state> create_cartesian(comm_state& parent, grid shape);
/// MPI_Cart_sub. `kept` has an entry for each dimension.
std::shared_ptr<comm_state> create_subgrid(comm_state& parent, const std::vector<bool>& kept);
std::shared_ptr<comm_state> create_graph(comm_state& parent, graph shape);

struct edge {
  int source;
  int destination;
  int weight = 0;  ///< Matters only in a weighted graph.
};

/// Each rank names the edges that end at it and those that start at it, in the order it wants.
std::shared_ptr<comm_state> create_adjacent_graph(comm_state& parent,
                                                  std::span<const edge> incoming,
                                                  std::span<const edge> outgoing, bool weighted,
                                                  info hints = {});
/// Any rank may name any edge.
std::shared_ptr<comm_state> create_distributed_graph(comm_state& parent,
                                                     std::span<const edge> edges, bool weighted,
                                                     info hints = {});

}  // namespace mpixx::detail
