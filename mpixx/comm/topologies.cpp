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

grid grid_for(int ranks, const std::vector<dimension>& wanted) {
  std::vector<int> extents(wanted.size());
  std::ranges::transform(wanted, extents.begin(), &dimension::extent);
  if (std::ranges::count(extents, 0) != 0) detail::choose_extents(ranks, extents);
  std::vector<grid::dimension> chosen(wanted.size());
  std::ranges::transform(wanted, extents, chosen.begin(), [](const dimension& each, int extent) {
    return grid::dimension{extent, each.periodic};
  });
  return grid{std::move(chosen)};
}

std::vector<edge> edges_from(int rank, const std::vector<int>& others) {
  std::vector<edge> edges(others.size());
  std::ranges::transform(others, edges.begin(), [&](int other) { return edge{rank, other}; });
  return edges;
}

std::vector<edge> edges_to(int rank, const std::vector<int>& others) {
  std::vector<edge> edges = edges_from(rank, others);
  for (edge& each : edges) std::swap(each.source, each.destination);
  return edges;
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
    : cartesian_communicator{communicator{
          detail::create_cartesian(parent.state(), grid_for(parent.size(), dimensions))}} {}

cartesian_communicator::cartesian_communicator(communicator shared)
    : neighborhood_communicator{std::move(shared)} {
  if (*this) detail::grid_of(state());
}

std::vector<dimension> cartesian_communicator::dimensions() const {
  std::vector<dimension> result;
  for (const auto& [extent, periodic] : detail::grid_of(state()).dimensions()) {
    result.push_back({extent, periodic});
  }
  return result;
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
  check_entries(detail::grid_of(state()), kept.size());
  return cartesian_communicator{communicator{detail::create_subgrid(state(), kept)}};
}

graph_communicator::graph_communicator(const communicator& parent, const std::vector<int>& sources,
                                       const std::vector<int>& destinations)
    : neighborhood_communicator{communicator{
          detail::create_adjacent_graph(parent.state(), edges_to(parent.rank(), sources),
                                        edges_from(parent.rank(), destinations), false)}} {}

graph_communicator::graph_communicator(const communicator& parent,
                                       const std::vector<int>& destinations)
    : neighborhood_communicator{communicator{detail::create_distributed_graph(
          parent.state(), edges_from(parent.rank(), destinations), false)}} {}

}  // namespace mpixx
