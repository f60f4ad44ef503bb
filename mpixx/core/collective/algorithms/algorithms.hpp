// Starts the algorithm that suits a description. The description outlives the algorithm.
//
// Every rank must make the same choice, so it depends only on the team and on sizes in bytes.
#pragma once

#include <cstdint>
#include <vector>

#include "mpixx/comm/detail/descriptions.hpp"
#include "mpixx/core/collective/algorithms/alltoall.hpp"
#include "mpixx/core/collective/algorithms/between_groups.hpp"
#include "mpixx/core/collective/algorithms/scan.hpp"
#include "mpixx/core/collective/algorithms/two_levels.hpp"

namespace mpixx::detail::collective {

// A port also has `shared_layout machines()`, which is null where one level is all there is.

template <class Port>
steps perform(Port& port, const barrier& /*what*/) {
  if (auto layout = port.machines()) return barrier_by_machines(port, std::move(layout));
  return port.is_inter ? barrier_between(port) : barrier_within(port);
}

template <class Port>
steps perform(Port& port, const broadcast& what) {
  if (auto layout = port.machines()) {
    return broadcast_by_machines(port, std::move(layout), what.data, what.root);
  }
  return port.is_inter ? broadcast_between(port, what.data, what.root)
                       : broadcast_within(port, what.data, what.root);
}

template <class Port>
steps perform(Port& port, const gather& what) {
  const buffer mine = what.in_place ? what.receive[port.rank] : what.send;
  return !what.varying && forwards_blocks(port, mine.size)
             ? gather_by_tree(port, mine, what.receive, what.root)
             : gather_directly(port, mine, what.receive, what.root);
}

template <class Port>
steps perform(Port& port, const scatter& what) {
  const buffer mine = what.in_place ? what.send[port.rank] : what.receive;
  return !what.varying && forwards_blocks(port, mine.size)
             ? scatter_by_tree(port, what.send, mine, what.root)
             : scatter_directly(port, what.send, mine, what.root);
}

template <class Port>
steps allgather_among(Port& port, const buffer& mine, const blocks& all) {
  if (auto layout = port.machines();
      layout && all.equal() && all[0].size < port.limits.direct_block) {
    return allgather_by_machines(port, std::move(layout), mine, all);
  }
  return allgather_within(port, mine, all);
}

template <class Port>
steps perform(Port& port, const allgather& what) {
  if (port.is_inter) return allgather_between(port, what.send, what.receive);
  return allgather_among(port, what.in_place ? what.receive[port.rank] : what.send, what.receive);
}

template <class Port>
steps perform(Port& port, const roll_call& what) {
  co_await allgather_among(port, what.send, what.local);
  if (port.is_inter) {
    co_await exchange_through_leaders(port, what.local.run(0, port.size),
                                      what.remote.run(0, port.remote_size));
  }
}

template <class Port>
steps perform(Port& port, const alltoall& what) {
  const blocks& out = what.in_place ? what.receive : what.send;
  const bool forwards = !port.few() && !port.is_inter && what.receive.equal() &&
                        what.receive[0].size < port.limits.direct_alltoall;
  return forwards ? alltoall_by_forwarding(port, out, what.receive)
                  : alltoall_in_pairs(port, out, what.receive);
}

template <class Port>
steps reduce_among(Port& port, const buffer& in, const buffer& out, const reduction& operation,
                   int root) {
  if (auto layout = port.machines(); layout && (layout->in_rank_order || operation.commutative())) {
    return reduce_by_machines(port, std::move(layout), in, out, operation, root);
  }
  return reduce_within(port, in, out, operation, root);
}

template <class Port>
steps perform(Port& port, const reduce& what) {
  const buffer& in = what.in_place ? what.receive : what.send;
  const buffer out = is_root(port, what.root) ? what.receive : buffer{};
  return port.is_inter ? reduce_between(port, in, out, what.operation, what.root)
                       : reduce_among(port, in, out, what.operation, what.root);
}

template <class Port>
steps allreduce_into(Port& port, const buffer& in, const buffer& out, const reduction& operation) {
  return port.is_inter ? allreduce_between(port, in, out, operation)
                       : reduce_among(port, in, out, operation, everyone);
}

template <class Port>
steps perform(Port& port, const allreduce& what) {
  return allreduce_into(port, what.in_place ? what.receive : what.send, what.receive,
                        what.operation);
}

/// Each rank's piece of a buffer like the input.
inline blocks pieces_for(const reduce_scatter& what, const buffer& whole) {
  if (what.counts.empty()) return blocks{slice(whole, 0, what.receive.count())};
  std::vector<buffer> pieces;
  pieces.reserve(what.counts.size());
  std::int64_t first = 0;
  for (const std::int64_t count : what.counts) {
    pieces.push_back(slice(whole, first, count));
    first += count;
  }
  return blocks{std::move(pieces)};
}

template <class Port>
steps perform(Port& port, const reduce_scatter& what) {
  buffer result = what.receive;
  if (!port.is_inter && reduces_in_pairs(port, what.send, what.operation)) {
    const blocks pieces = pieces_for(what, what.send);
    if (what.in_place && port.rank != 0) result = port.scratch.like(result);
    co_await reduce_scatter_in_pairs(port, pieces, result, what.operation);
  } else {
    const buffer whole = port.scratch.like(what.send);
    co_await allreduce_into(port, what.send, whole, what.operation);
    result = pieces_for(what, whole)[port.rank];
  }
  port.copy(result, what.receive);
}

template <class Port>
steps perform(Port& port, const scan& what) {
  const buffer& in = what.in_place ? what.receive : what.send;
  return what.exclusive ? exclusive_scan(port, in, what.receive, what.operation)
                        : scan_from(port, in, what.receive, what.operation, 0);
}

// For these two, a port also has `neighborhood neighbors()`.

template <class Port>
steps perform(Port& port, const neighbor_allgather& what) {
  return exchange_with_neighbors(
      port, port.neighbors(), [&what](int /*index*/) { return what.send; }, what.receive);
}

template <class Port>
steps perform(Port& port, const neighbor_alltoall& what) {
  return exchange_with_neighbors(
      port, port.neighbors(), [&what](int index) { return what.send[index]; }, what.receive);
}

template <class Port>
steps perform_described(Port& port, const description& what) {
  return std::visit([&port](const auto& described) { return perform(port, described); }, what);
}

}  // namespace mpixx::detail::collective
