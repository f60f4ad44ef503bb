// Checks a topology against its parent communicator, and finds each rank's neighbours.
#include "mpixx/core/constructors/topology.hpp"

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <string_view>
#include <utility>

#include "mpixx/comm/detail/collectives.hpp"
#include "mpixx/core/base/findings.hpp"
#include "mpixx/core/constructors/constructors.hpp"

namespace mpixx::detail {
namespace {

void check_one_group(const comm_state& parent) {
  if (parent.is_inter()) fail(errc::comm, "an intercommunicator cannot have a topology");
}

void check_edges(const comm_state& parent, std::span<const edge> edges, bool weighted) {
  check_one_group(parent);
  for (const auto& [source, destination, weight] : edges) {
    const auto is_end = [&](int rank) {
      return rank == proc_null || (rank >= 0 && rank < parent.size());
    };
    if (source == proc_null || destination == proc_null) tolerate("a neighbour is MPI_PROC_NULL");
    if (!is_end(source) || !is_end(destination)) {
      fail(errc::rank, "invalid edge from rank {} to rank {}: the communicator has {} ranks",
           source, destination, parent.size());
    }
    if (weighted && weight < 0) {
      fail(errc::arg, "the edge from rank {} to rank {} has the negative weight {}", source,
           destination, weight);
    }
  }
}

std::shared_ptr<comm_state> first_ranks(comm_state& parent, int size) {
  return split(parent, mapped_rank(parent, size) == undefined ? undefined : 0, 0);
}

std::shared_ptr<comm_state> with_grid(std::shared_ptr<comm_state> made, grid shape) {
  if (!made) return made;
  std::vector<int> neighbors;
  for (int direction = 0; direction < std::ssize(shape.dimensions()); ++direction) {
    const auto [below, above] = shape.shift(made->rank, direction, 1);
    neighbors.insert(neighbors.end(), {below, above});
  }
  made->topology = std::make_shared<topology>(
      topology{.kind = std::move(shape), .sources = neighbors, .destinations = neighbors});
  return made;
}

/// Sends each edge to the rank at one of its ends, and returns the edges that this rank received.
std::vector<edge> deliver(comm_state& comm, std::span<const edge> named, int edge::* end) {
  std::vector<edge> leaving(named.begin(), named.end());
  std::erase_if(leaving, [](const edge& each) {
    return each.source == proc_null || each.destination == proc_null;
  });
  std::ranges::stable_sort(leaving, {}, end);
  std::vector<std::int64_t> sent(comm.size());
  for (const edge& each : leaving) ++sent[each.*end];

  std::vector<std::int64_t> received(comm.size());
  const auto each_count = [](std::vector<std::int64_t>& counts) {
    return blocks{buffer::of_bytes(counts.data(), sizeof counts[0])};
  };
  collective::run(comm,
                  collective::alltoall{.send = each_count(sent), .receive = each_count(received)});

  std::vector<edge> arriving(std::reduce(received.begin(), received.end()));
  const auto runs = [](const edge* next, const std::vector<std::int64_t>& counts) {
    std::vector<buffer> listed;
    listed.reserve(counts.size());
    for (const std::int64_t count : counts) {
      listed.push_back(buffer::of_bytes(std::exchange(next, next + count), count * sizeof(edge)));
    }
    return blocks{std::move(listed)};
  };
  collective::run(comm, collective::alltoall{.send = runs(leaving.data(), sent),
                                             .receive = runs(arriving.data(), received)});
  return arriving;
}

std::vector<int> column(std::span<const edge> edges, int edge::* which) {
  std::vector<int> values(edges.size());
  std::ranges::transform(edges, values.begin(), which);
  return values;
}

}  // namespace

int mapped_rank(const comm_state& parent, int size) {
  check_one_group(parent);
  if (size > parent.size()) {
    fail(errc::arg, "the topology has {} ranks, but the communicator only {}", size, parent.size());
  }
  return parent.rank < size ? parent.rank : undefined;
}

std::shared_ptr<comm_state> create_cartesian(comm_state& parent, grid shape) {
  auto made = first_ranks(parent, shape.size());
  return with_grid(std::move(made), std::move(shape));
}

std::shared_ptr<comm_state> create_subgrid(comm_state& parent, const std::vector<bool>& kept) {
  const grid& whole = grid_of(parent);
  std::vector<int> origin = whole.coordinates_of(parent.rank);
  std::vector<grid::dimension> dimensions;
  for (std::size_t each = 0; each < origin.size(); ++each) {
    if (!kept[each]) continue;
    origin[each] = 0;
    dimensions.push_back(whole.dimensions()[each]);
  }
  return with_grid(split(parent, whole.rank_at(origin), 0), grid{std::move(dimensions)});
}

std::shared_ptr<comm_state> create_graph(comm_state& parent, graph shape) {
  auto made = first_ranks(parent, shape.size());
  if (!made) return made;
  const std::span<const int> listed = shape.neighbors_of(made->rank);
  const std::vector<int> neighbors(listed.begin(), listed.end());
  made->topology = std::make_shared<topology>(
      topology{.kind = std::move(shape), .sources = neighbors, .destinations = neighbors});
  return made;
}

std::shared_ptr<comm_state> create_adjacent_graph(comm_state& parent,
                                                  std::span<const edge> incoming,
                                                  std::span<const edge> outgoing, bool weighted,
                                                  info hints) {
  check_edges(parent, incoming, weighted);
  check_edges(parent, outgoing, weighted);
  auto made = duplicate(parent, std::move(hints));
  made->topology = std::make_shared<topology>(
      topology{.kind = distributed_graph{.weighted = weighted,
                                         .source_weights = column(incoming, &edge::weight),
                                         .destination_weights = column(outgoing, &edge::weight)},
               .sources = column(incoming, &edge::source),
               .destinations = column(outgoing, &edge::destination)});
  return made;
}

std::shared_ptr<comm_state> create_distributed_graph(comm_state& parent,
                                                     std::span<const edge> edges, bool weighted,
                                                     info hints) {
  check_edges(parent, edges, weighted);
  const std::vector<edge> incoming = deliver(parent, edges, &edge::destination);
  const std::vector<edge> outgoing = deliver(parent, edges, &edge::source);
  return create_adjacent_graph(parent, incoming, outgoing, weighted, std::move(hints));
}

}  // namespace mpixx::detail
