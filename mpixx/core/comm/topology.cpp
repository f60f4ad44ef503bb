// Checks graphs, and finds a communicator's topology.
#include "mpixx/core/comm/topology.hpp"

#include <string_view>

#include "mpixx/core/base/fail.hpp"

namespace mpixx::detail {
namespace {

template <class Kind>
const Kind& kind_in(const comm_state& comm, std::string_view name) {
  const Kind* found = comm.topology ? std::get_if<Kind>(&comm.topology->kind) : nullptr;
  if (found == nullptr) fail(errc::topology, "the communicator has no {} topology", name);
  return *found;
}

}  // namespace

graph::graph(std::span<const int> ends, std::span<const int> edges)
    : ends_(ends.begin(), ends.end()), edges_(edges.begin(), edges.end()) {
  int start = 0;
  for (int node = 0; node < size(); start = ends[node++]) {
    if (ends[node] < start) {
      fail(errc::arg, "index[{}] is {}, but the index is a running total and was {} before", node,
           ends[node], start);
    }
  }
  if (start != std::ssize(edges)) {
    fail(errc::arg, "the index counts {} edges, but there are {}", start, edges.size());
  }
  for (const int node : edges_) {
    if (node < 0 || node >= size()) {
      fail(errc::arg, "an edge leads to node {}, but the graph has {} nodes", node, size());
    }
  }
}

std::span<const int> graph::neighbors_of(int rank) const {
  if (rank < 0 || rank >= size()) {
    fail(errc::rank, "invalid rank {}: the graph has {} nodes", rank, size());
  }
  return edges().first(ends_[rank]).subspan(rank == 0 ? 0 : ends_[rank - 1]);
}

const topology& topology_of(const comm_state& comm) {
  if (!comm.topology) {
    fail(errc::topology,
         "the communicator has no topology\n"
         "  make one that has with MPI_Cart_create or MPI_Dist_graph_create_adjacent");
  }
  return *comm.topology;
}

const grid& grid_of(const comm_state& comm) { return kind_in<grid>(comm, "Cartesian"); }

const graph& graph_of(const comm_state& comm) { return kind_in<graph>(comm, "graph"); }

const distributed_graph& distributed_graph_of(const comm_state& comm) {
  return kind_in<distributed_graph>(comm, "distributed graph");
}

}  // namespace mpixx::detail
