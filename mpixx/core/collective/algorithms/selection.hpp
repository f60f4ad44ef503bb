// Selects and starts the algorithm for a call, whose description must outlive the algorithm.
//
// Every rank must make the same choice, so it depends only on the team and on sizes in bytes.
#pragma once

#include <cstdint>
#include <vector>

#include "mpixx/comm/detail/descriptions.hpp"
#include "mpixx/core/collective/algorithms/alltoall.hpp"
#include "mpixx/core/collective/algorithms/hierarchical.hpp"
#include "mpixx/core/collective/algorithms/intercommunicator.hpp"
#include "mpixx/core/collective/algorithms/scan.hpp"

namespace mpixx::detail::collective {

template <class Comm>
coroutine perform(Comm& comm, const barrier& /*what*/) {
  if (auto nodes = comm.nodes()) return barrier_hierarchical(comm, std::move(nodes));
  return comm.is_inter ? barrier_inter(comm) : barrier_intra(comm);
}

template <class Comm>
coroutine perform(Comm& comm, const broadcast& what) {
  if (auto nodes = comm.nodes()) {
    return broadcast_hierarchical(comm, std::move(nodes), what.data, what.root);
  }
  return comm.is_inter ? broadcast_inter(comm, what.data, what.root)
                       : broadcast_intra(comm, what.data, what.root);
}

template <class Comm>
coroutine perform(Comm& comm, const gather& what) {
  const buffer mine = what.in_place ? what.receive[comm.rank] : what.send;
  return !what.varying && forwards_blocks(comm, mine.size)
             ? gather_by_tree(comm, mine, what.receive, what.root)
             : gather_directly(comm, mine, what.receive, what.root);
}

template <class Comm>
coroutine perform(Comm& comm, const scatter& what) {
  const buffer mine = what.in_place ? what.send[comm.rank] : what.receive;
  return !what.varying && forwards_blocks(comm, mine.size)
             ? scatter_by_tree(comm, what.send, mine, what.root)
             : scatter_directly(comm, what.send, mine, what.root);
}

template <class Comm>
coroutine allgather_local_group(Comm& comm, const buffer& mine, const blocks& all) {
  if (auto nodes = comm.nodes(); nodes && all.equal() && all[0].size < comm.limits.direct_block) {
    return allgather_hierarchical(comm, std::move(nodes), mine, all);
  }
  return allgather_intra(comm, mine, all);
}

template <class Comm>
coroutine perform(Comm& comm, const allgather& what) {
  if (comm.is_inter) return allgather_inter(comm, what.send, what.receive);
  return allgather_local_group(comm, what.in_place ? what.receive[comm.rank] : what.send,
                               what.receive);
}

template <class Comm>
coroutine perform(Comm& comm, const allgather_both_groups& what) {
  co_await allgather_local_group(comm, what.send, what.local);
  if (comm.is_inter) {
    co_await exchange_through_leaders(comm, what.local.run(0, comm.size),
                                      what.remote.run(0, comm.remote_size));
  }
}

template <class Comm>
coroutine perform(Comm& comm, const alltoall& what) {
  const blocks& out = what.in_place ? what.receive : what.send;
  const bool forwards = !comm.has_few_ranks() && !comm.is_inter && what.receive.equal() &&
                        what.receive[0].size < comm.limits.direct_alltoall;
  return forwards ? alltoall_bruck(comm, out, what.receive)
                  : alltoall_pairwise(comm, out, what.receive);
}

template <class Comm>
coroutine reduce_local_group(Comm& comm, const buffer& in, const buffer& out,
                             const reduction& operation, int root) {
  if (auto nodes = comm.nodes(); nodes && (nodes->in_rank_order || operation.commutative())) {
    return reduce_hierarchical(comm, std::move(nodes), in, out, operation, root);
  }
  return reduce_intra(comm, in, out, operation, root);
}

template <class Comm>
coroutine perform(Comm& comm, const reduce& what) {
  const buffer& in = what.in_place ? what.receive : what.send;
  const buffer out = is_root(comm, what.root) ? what.receive : buffer{};
  return comm.is_inter ? reduce_inter(comm, in, out, what.operation, what.root)
                       : reduce_local_group(comm, in, out, what.operation, what.root);
}

template <class Comm>
coroutine allreduce_into(Comm& comm, const buffer& in, const buffer& out,
                         const reduction& operation) {
  return comm.is_inter ? allreduce_inter(comm, in, out, operation)
                       : reduce_local_group(comm, in, out, operation, all_ranks);
}

template <class Comm>
coroutine perform(Comm& comm, const allreduce& what) {
  return allreduce_into(comm, what.in_place ? what.receive : what.send, what.receive,
                        what.operation);
}

/// Divides `whole`, which is shaped like the input, into the block that each rank receives.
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

template <class Comm>
coroutine perform(Comm& comm, const reduce_scatter& what) {
  buffer result = what.receive;
  if (!comm.is_inter && suits_pairwise(comm, what.send, what.operation)) {
    const blocks pieces = pieces_for(what, what.send);
    if (what.in_place && comm.rank != 0) result = comm.scratch.like(result);
    co_await reduce_scatter_pairwise(comm, pieces, result, what.operation);
  } else {
    const buffer whole = comm.scratch.like(what.send);
    co_await allreduce_into(comm, what.send, whole, what.operation);
    result = pieces_for(what, whole)[comm.rank];
  }
  comm.copy(result, what.receive);
}

template <class Comm>
coroutine perform(Comm& comm, const scan& what) {
  const buffer& in = what.in_place ? what.receive : what.send;
  return what.exclusive ? exclusive_scan(comm, in, what.receive, what.operation)
                        : scan_from(comm, in, what.receive, what.operation, 0);
}

template <class Comm>
coroutine perform(Comm& comm, const neighbor_allgather& what) {
  return exchange_with_neighbors(
      comm, comm.neighbors(), [&what](int /*index*/) { return what.send; }, what.receive);
}

template <class Comm>
coroutine perform(Comm& comm, const neighbor_alltoall& what) {
  return exchange_with_neighbors(
      comm, comm.neighbors(), [&what](int index) { return what.send[index]; }, what.receive);
}

template <class Comm>
coroutine perform_described(Comm& comm, const description& what) {
  comm.call = &what;
  return std::visit([&comm](const auto& described) { return perform(comm, described); }, what);
}

}  // namespace mpixx::detail::collective
