// A communicator's Cartesian, graph or distributed-graph topology.
#pragma once

#include <optional>
#include <span>
#include <variant>
#include <vector>

#include "mpixx/comm/detail/grid.hpp"
#include "mpixx/core/comm/comm_state.hpp"

namespace mpixx::detail {

/// A graph that every rank knows in full, as MPI_Graph_create takes it.
class graph {
 public:
  /// `ends[n]` is where node `n`'s neighbours end in `edges`. Throws if they describe no graph.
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

// These functions throw errc::topology if the communicator has no such topology.
const topology& topology_of(const comm_state& comm);
const grid& grid_of(const comm_state& comm);
const graph& graph_of(const comm_state& comm);
const distributed_graph& distributed_graph_of(const comm_state& comm);

}  // namespace mpixx::detail
