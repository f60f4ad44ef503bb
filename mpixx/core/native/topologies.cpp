// Makes and queries the native communicators that have a topology.
#include "mpixx/comm/topologies.hpp"

#include <algorithm>

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/constructors/topology.hpp"

namespace mpixx {
namespace {

using detail::edge;
using detail::fail;
using detail::grid;
using detail::observed_call;

/// Makes an edge between `rank` and each of `others`, who are at the end that `theirs` names.
std::vector<edge> edges_of(int rank, std::span<const int> others, int edge::* theirs) {
  std::vector<edge> edges(others.size(), {rank, rank});
  for (std::size_t each = 0; each < edges.size(); ++each) edges[each].*theirs = others[each];
  return edges;
}

}  // namespace

communicator detail::make_grid(const communicator& parent, std::span<const dimension> dimensions) {
  const observed_call seen{"cartesian_communicator"};
  std::vector<dimension> wanted(dimensions.begin(), dimensions.end());
  std::vector<int> extents(wanted.size());
  std::ranges::transform(wanted, extents.begin(), &dimension::extent);
  if (std::ranges::count(extents, 0) != 0) choose_extents(parent.size(), extents);
  for (std::size_t each = 0; each < wanted.size(); ++each) wanted[each].extent = extents[each];
  return communicator{create_cartesian(parent.state(), grid{std::move(wanted)})};
}

communicator detail::make_graph(const communicator& parent,
                                std::optional<std::span<const int>> sources,
                                std::span<const int> destinations) {
  const observed_call seen{"graph_communicator"};
  const std::vector<edge> outgoing = edges_of(parent.rank(), destinations, &edge::destination);
  if (!sources) return communicator{create_distributed_graph(parent.state(), outgoing, false)};
  const std::vector<edge> incoming = edges_of(parent.rank(), *sources, &edge::source);
  return communicator{create_adjacent_graph(parent.state(), incoming, outgoing, false)};
}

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

cartesian_communicator::cartesian_communicator(communicator shared)
    : neighborhood_communicator{std::move(shared)} {
  if (*this) detail::grid_of(state());
}

const grid& cartesian_communicator::shape() const { return detail::grid_of(state()); }

void cartesian_communicator::check_entries(std::size_t given) const {
  if (given != shape().dimensions().size()) {
    fail(errc::dims, "{} entries were given for a grid of {} dimensions", given,
         shape().dimensions().size());
  }
}

shifted cartesian_communicator::shift(int direction, int distance) const {
  const auto [source, destination] = shape().shift(rank(), direction, distance);
  return {from{source}, to{destination}};
}

cartesian_communicator cartesian_communicator::subgrid_of(std::span<const int> kept) const {
  const observed_call seen{"subgrid"};
  check_entries(kept.size());
  const std::vector<bool> flags(kept.begin(), kept.end());
  return cartesian_communicator{communicator{detail::create_subgrid(state(), flags)}};
}

}  // namespace mpixx
