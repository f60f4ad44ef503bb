// Algorithms for broadcast and barrier within one group.
#pragma once

#include "mpixx/core/collective/algorithms/allgather.hpp"
#include "mpixx/core/collective/algorithms/gather.hpp"
#include "mpixx/core/collective/algorithms/tree.hpp"

namespace mpixx::detail::collective {

template <class Port>
steps broadcast_by_tree(Port& port, buffer data, int root) {
  const tree links{port, root, port.crowded};
  if (!links.is_root()) {
    port.receive(links.parent(), data);
    co_await end_of_step{port};
  }
  for (int each = links.children(); each-- != 0;) port.send(links.child(each).rank, data);
  co_await end_of_step{port};
}

/// Scatters the data and allgathers it, so that no rank sends it more than twice. The pieces are
/// bytes, because the ranks' types need not have the same elements.
template <class Port>
steps broadcast_in_pieces(Port& port, buffer data, int root) {
  const bool is_source = port.rank == root;
  const std::size_t piece = data.size / port.size;
  const std::size_t in_pieces = piece * port.size;
  const buffer packed = data.is_host_run() ? buffer::of_bytes(data.first(), data.size)
                                           : port.scratch.bytes(data.size);
  if (is_source && !data.is_host_run()) port.copy(data, packed);
  const blocks pieces{buffer::of_bytes(packed.base, piece)};
  co_await scatter_by_tree(port, pieces, pieces[port.rank], root);

  // The root's buffer may be read-only.
  const blocks gathered{
      buffer::of_bytes(is_source ? port.scratch.bytes(in_pieces).base : packed.base, piece)};
  co_await allgather_within(port, pieces[port.rank], gathered);
  co_await broadcast_by_tree(port, buffer::of_bytes(packed.base + in_pieces, data.size - in_pieces),
                             root);
  if (!is_source && !data.is_host_run()) port.copy(packed, data);
}

template <class Port>
steps broadcast_within(Port& port, const buffer& data, int root) {
  // Up to four ranks, a tree's root sends the data no more than twice either.
  if (data.size >= port.limits.split_broadcast && port.size > 4 && !port.crowded) {
    return broadcast_in_pieces(port, data, root);
  }
  return broadcast_by_tree(port, data, root);
}

/// After each round, a rank has heard of twice as many ranks behind it.
template <class Port>
steps barrier_by_dissemination(Port& port) {
  for (int distance = 1; distance < port.size; distance *= 2) {
    port.send(port.ahead(distance), {});
    port.receive(port.ahead(-distance), {});
    co_await end_of_step{port};
  }
}

template <class Port>
steps barrier_by_star(Port& port) {
  if (port.rank == 0) {
    for (int other = 1; other < port.size; ++other) port.receive(other, {});
    co_await end_of_step{port};
    for (int other = 1; other < port.size; ++other) port.send(other, {});
  } else {
    port.send(0, {});
    port.receive(0, {});
  }
  co_await end_of_step{port};
}

template <class Port>
steps barrier_within(Port& port) {
  return port.crowded ? barrier_by_star(port) : barrier_by_dissemination(port);
}

}  // namespace mpixx::detail::collective
