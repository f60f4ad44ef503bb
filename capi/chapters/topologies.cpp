// Converts the arguments of the calls that make and describe topologies.
#include "capi/chapters/topologies.hpp"

#include <variant>

#include "capi/convert/constants.hpp"
#include "mpixx/core/base/findings.hpp"

namespace mpixx::capi {

int topology_constant(const comm_state& comm) noexcept {
  if (!comm.topology) return MPI_UNDEFINED;
  if (std::holds_alternative<grid>(comm.topology->kind)) return MPI_CART;
  return std::holds_alternative<graph>(comm.topology->kind) ? MPI_GRAPH : MPI_DIST_GRAPH;
}

grid grid_from(std::span<const int> dims, std::span<const int> periods) {
  std::vector<grid::dimension> dimensions(dims.size());
  for (std::size_t each = 0; each < dims.size(); ++each) {
    dimensions[each] = {.extent = dims[each], .periodic = periods[each] != 0};
  }
  return grid{std::move(dimensions)};
}

std::int64_t sum_of(std::span<const int> degrees) {
  std::int64_t sum = 0;
  for (const int degree : degrees) sum += in::length(argument{degree, "an element of degrees"});
  return sum;
}

std::vector<edge> edges_at(int rank, int edge::* far_end, std::span<const int> neighbors,
                           edge_weights weights) {
  std::vector<edge> edges(neighbors.size(), {.source = rank, .destination = rank});
  for (std::size_t each = 0; each < edges.size(); ++each) {
    edges[each].*far_end = in::rank({neighbors[each], "a neighbour"});
    if (weights) edges[each].weight = (*weights)[each];
  }
  return edges;
}

std::vector<edge> edges_from(std::span<const int> sources, std::span<const int> degrees,
                             std::span<const int> destinations, edge_weights weights) {
  std::vector<edge> edges = edges_at(0, &edge::destination, destinations, weights);
  auto next = edges.begin();
  for (std::size_t each = 0; each < sources.size(); ++each) {
    for (int left = degrees[each]; left != 0; --left)
      next++->source = in::rank({sources[each], "a source"});
  }
  return edges;
}

bool are_weighted(edge_weights incoming, edge_weights outgoing) {
  if (incoming.has_value() != outgoing.has_value()) {
    tolerate(
        "only one of sourceweights and destweights is MPI_UNWEIGHTED\n"
        "  in a weighted graph, pass MPI_WEIGHTS_EMPTY for a side with no edges");
  }
  return incoming || outgoing;
}

int dimensions_to_write(const comm_state& comm, int maxdims) {
  if (maxdims < dimensions_of(comm)) {
    tolerate("maxdims is {}, but the grid has {} dimensions", maxdims, dimensions_of(comm));
  }
  return std::min(maxdims, dimensions_of(comm));
}

void write_neighbors(std::span<const int> neighbors, std::span<int> to) noexcept {
  std::ranges::transform(neighbors.first(std::min(neighbors.size(), to.size())), to.begin(),
                         rank_constant);
}

edge_weights in::weights(argument<const int*> given, std::int64_t length) {
  if (given.value == MPI_UNWEIGHTED) return std::nullopt;
  if (given.value == MPI_WEIGHTS_EMPTY && length != 0) {
    fail(errc::arg, "{} is MPI_WEIGHTS_EMPTY, but there are {} edges", given.name, length);
  }
  return elements(given, length);
}

std::span<int> out::weights(argument<int*> given, int length) {
  if (given.value == MPI_UNWEIGHTED || given.value == MPI_WEIGHTS_EMPTY) return {};
  return elements(given, length);
}

}  // namespace mpixx::capi
