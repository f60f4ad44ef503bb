// Algorithms for broadcast and barrier within one group.
#pragma once

#include "mpixx/core/collective/algorithms/allgather.hpp"
#include "mpixx/core/collective/algorithms/gather.hpp"
#include "mpixx/core/collective/algorithms/tree.hpp"

namespace mpixx::detail::collective {

template <class Comm>
coroutine broadcast_by_tree(Comm& comm, buffer data, int root) {
  const tree links{comm, root, comm.oversubscribed};
  if (!links.is_root()) {
    comm.receive(links.parent(), data);
    co_await end_of_round{comm};
  }
  for (int each = links.children(); each-- != 0;) comm.send(links.child(each).rank, data);
  co_await end_of_round{comm};
}

/// Scatters the data and allgathers it, so that no rank sends it more than twice. The pieces are
/// bytes, because the ranks' types need not have the same elements.
template <class Comm>
coroutine broadcast_scatter_allgather(Comm& comm, buffer data, int root) {
  const bool is_source = comm.rank == root;
  const std::size_t piece = data.size / comm.size;
  const std::size_t in_pieces = piece * comm.size;
  const buffer packed = data.is_host_run() ? buffer::of_bytes(data.first(), data.size)
                                           : comm.scratch.bytes(data.size);
  if (is_source && !data.is_host_run()) comm.copy(data, packed);
  const blocks pieces{buffer::of_bytes(packed.base, piece)};
  co_await scatter_by_tree(comm, pieces, pieces[comm.rank], root);

  // The root's buffer may be read-only.
  const blocks gathered{
      buffer::of_bytes(is_source ? comm.scratch.bytes(in_pieces).base : packed.base, piece)};
  co_await allgather_intra(comm, pieces[comm.rank], gathered);
  co_await broadcast_by_tree(comm, buffer::of_bytes(packed.base + in_pieces, data.size - in_pieces),
                             root);
  if (!is_source && !data.is_host_run()) comm.copy(packed, data);
}

template <class Comm>
coroutine broadcast_intra(Comm& comm, const buffer& data, int root) {
  // With up to four ranks, the root of a tree also sends the data at most twice.
  if (data.size >= comm.limits.split_broadcast && comm.size > 4 && !comm.oversubscribed) {
    return broadcast_scatter_allgather(comm, data, root);
  }
  return broadcast_by_tree(comm, data, root);
}

/// Each round doubles the number of ranks that a rank knows to have arrived.
template <class Comm>
coroutine barrier_by_dissemination(Comm& comm) {
  for (int distance = 1; distance < comm.size; distance *= 2) {
    comm.send(comm.ahead(distance), {});
    comm.receive(comm.ahead(-distance), {});
    co_await end_of_round{comm};
  }
}

template <class Comm>
coroutine barrier_by_star(Comm& comm) {
  if (comm.rank == 0) {
    for (int other = 1; other < comm.size; ++other) comm.receive(other, {});
    co_await end_of_round{comm};
    for (int other = 1; other < comm.size; ++other) comm.send(other, {});
  } else {
    comm.send(0, {});
    comm.receive(0, {});
  }
  co_await end_of_round{comm};
}

template <class Comm>
coroutine barrier_intra(Comm& comm) {
  return comm.oversubscribed ? barrier_by_star(comm) : barrier_by_dissemination(comm);
}

}  // namespace mpixx::detail::collective
