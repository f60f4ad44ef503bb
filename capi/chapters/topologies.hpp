// Converts between the standard's parallel arrays and the core's grids and graphs.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "capi/convert/arguments.hpp"
#include "mpixx/core/constructors/topology.hpp"

namespace mpixx::capi {

/// The weights of edges, which are absent for MPI_UNWEIGHTED.
using edge_weights = std::optional<std::span<const int>>;

inline int in_degree(const comm_state& comm) {
  return static_cast<int>(topology_of(comm).sources.size());
}
inline int out_degree(const comm_state& comm) {
  return static_cast<int>(topology_of(comm).destinations.size());
}
inline int dimensions_of(const comm_state& comm) {
  return static_cast<int>(grid_of(comm).dimensions().size());
}
/// MPI_Topo_test's answer.
int topology_constant(const comm_state& comm) noexcept;

/// Makes a grid from MPI_Cart_create's two arrays, which are equally long.
grid grid_from(std::span<const int> dims, std::span<const int> periods);

/// The lengths of the arrays that MPI_Graph_create's `index` and MPI_Dist_graph_create's `degrees`
/// describe.
inline int last_of(std::span<const int> index) noexcept {
  return index.empty() ? 0 : std::max(0, index.back());
}
std::int64_t sum_of(std::span<const int> degrees);

/// Edges between `rank` and each neighbour, who is at the end that `far_end` names.
std::vector<edge> edges_at(int rank, int edge::* far_end, std::span<const int> neighbors,
                           edge_weights weights);
std::vector<edge> edges_from(std::span<const int> sources, std::span<const int> degrees,
                             std::span<const int> destinations, edge_weights weights);
/// Refuses MPI_UNWEIGHTED on one side only.
bool are_weighted(edge_weights incoming, edge_weights outgoing);

/// Gives the grid's dimensions, or as many of them as the program's arrays have room for.
int dimensions_to_write(const comm_state& comm, int maxdims);
/// Writes as many ranks as there is room for. A neighbour may be MPI_PROC_NULL.
void write_neighbors(std::span<const int> neighbors, std::span<int> to) noexcept;

namespace in {

edge_weights weights(argument<const int*> given, std::int64_t length);

inline int dimensions(argument<int> given) { return not_negative(given, errc::dims); }

}  // namespace in

namespace out {

/// Converts an output array of weights, which is empty for MPI_UNWEIGHTED.
std::span<int> weights(argument<int*> given, int length);

}  // namespace out

}  // namespace mpixx::capi
