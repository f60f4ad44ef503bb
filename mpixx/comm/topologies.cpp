// Makes and queries the native communicators that have a topology.
#include "mpixx/comm/topologies.hpp"

#include <algorithm>

#include "mpixx/base/fail.hpp"
#include "mpixx/comm/topology.hpp"

namespace mpixx {
namespace {

using detail::edge;
using detail::fail;
using detail::grid;
using detail::observed_call;

communicator make_grid(const communicator& parent, std::vector<dimension> wanted) {
  const observed_call seen{"cartesian_communicator"};
  std::vector<int> extents(wanted.size());
  std::ranges::transform(wanted, extents.begin(), &dimension::extent);
  if (std::ranges::count(extents, 0) != 0) detail::choose_extents(parent.size(), extents);
  for (std::size_t each = 0; each < wanted.size(); ++each) wanted[each].extent = extents[each];
  return communicator{detail::create_cartesian(parent.state(), grid{std::move(wanted)})};
}

/// From or to `rank`, with one of `others` at the end `theirs`.
std::vector<edge> edges_of(int rank, const std::vector<int>& others, int edge::* theirs) {
  std::vector<edge> edges(others.size(), {rank, rank});
  for (std::size_t each = 0; each < edges.size(); ++each) edges[each].*theirs = others[each];
  return edges;
}

/// With no `sources`, each rank learns its own.
communicator make_graph(detail::comm_state& parent, const std::vector<int>* sources,
                        const std::vector<int>& destinations) {
  const observed_call seen{"graph_communicator"};
  const std::vector<edge> outgoing = edges_of(parent.rank, destinations, &edge::destination);
  if (sources == nullptr) return communicator{create_distributed_graph(parent, outgoing, false)};
  const std::vector<edge> incoming = edges_of(parent.rank, *sources, &edge::source);
  return communicator{create_adjacent_graph(parent, incoming, outgoing, false)};
}

void check_entries(const grid& shape, std::size_t given) {
  if (given != shape.dimensions().size()) {
    fail(errc::dims, "{} entries were given for a grid of {} dimensions", given,
         shape.dimensions().size());
  }
}

}  // namespace

std::span<const int> detail::sources_of(const comm_state& comm) {
  return topology_of(comm).sources;
}

std::span<const int> detail::destinations_of(const comm_state& comm) {
  return topology_of(comm).destinations;
}

neighborhood_communicator::neighborhood_communicator(communicator shared)
    : communicator{std::move(shared)} {
  if (*this) detail::topology_of(state());
}

cartesian_communicator::cartesian_communicator(const communicator& parent,
                                               const std::vector<dimension>& dimensions)
    : cartesian_communicator{make_grid(parent, dimensions)} {}

cartesian_communicator::cartesian_communicator(communicator shared)
    : neighborhood_communicator{std::move(shared)} {
  if (*this) detail::grid_of(state());
}

std::vector<dimension> cartesian_communicator::dimensions() const {
  const auto all = detail::grid_of(state()).dimensions();
  return {all.begin(), all.end()};
}

std::vector<int> cartesian_communicator::coordinates_of(int rank) const {
  return detail::grid_of(state()).coordinates_of(rank);
}

int cartesian_communicator::rank_at(const std::vector<int>& coordinates) const {
  const grid& shape = detail::grid_of(state());
  check_entries(shape, coordinates.size());
  return shape.rank_at(coordinates);
}

shifted cartesian_communicator::shift(int direction, int distance) const {
  const auto [source, destination] = detail::grid_of(state()).shift(rank(), direction, distance);
  return {from{source}, to{destination}};
}

cartesian_communicator cartesian_communicator::subgrid(const std::vector<bool>& kept) const {
  const observed_call seen{"subgrid"};
  check_entries(detail::grid_of(state()), kept.size());
  return cartesian_communicator{communicator{detail::create_subgrid(state(), kept)}};
}

graph_communicator::graph_communicator(const communicator& parent, const std::vector<int>& sources,
                                       const std::vector<int>& destinations)
    : neighborhood_communicator{make_graph(parent.state(), &sources, destinations)} {}

graph_communicator::graph_communicator(const communicator& parent,
                                       const std::vector<int>& destinations)
    : neighborhood_communicator{make_graph(parent.state(), nullptr, destinations)} {}

}  // namespace mpixx
