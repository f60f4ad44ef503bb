// Algorithms for gather and scatter. `all` matters only at the root.
#pragma once

#include "mpixx/comm/detail/blocks.hpp"
#include "mpixx/core/collective/algorithms/tree.hpp"

namespace mpixx::detail::collective {

/// Whether equal blocks of this size are worth forwarding along a tree.
inline bool forwards_blocks(const port_base& port, std::size_t block_bytes) noexcept {
  return !port.is_inter && !port.few() && block_bytes < port.limits.direct_block;
}

/// Whether this rank is the root that `root` names, in either kind of communicator.
inline bool is_root(const team& members, int root) noexcept {
  return root == (members.is_inter ? this_root : members.rank);
}

/// The packed blocks of `part`, among those of `whole`.
inline buffer blocks_of(const branch& part, const branch& whole, const blocks& held) noexcept {
  return held.run(part.first - whole.first, part.count);
}

/// Room for a block like `mine` from each rank of a branch.
inline blocks room_for(port_base& port, const branch& part, const buffer& mine) {
  if (part.count == 1) return blocks{mine};
  const buffer room = port.scratch.bytes(mine.size * static_cast<std::size_t>(part.count));
  return blocks{buffer::of_bytes(room.base, mine.size)};
}

template <class Port>
steps gather_directly(Port& port, buffer mine, const blocks& all, int root) {
  if (is_root(port, root)) {
    for (int other = 0; other < port.remote_size; ++other) {
      if (other != root) port.receive_remote(other, all[other]);
    }
    if (!port.is_inter) port.copy(mine, all[root]);
  } else if (root != proc_null) {
    port.send_remote(root, mine);
  }
  co_await end_of_step{port};
}

template <class Port>
steps scatter_directly(Port& port, const blocks& all, buffer mine, int root) {
  if (is_root(port, root)) {
    for (int other = 0; other < port.remote_size; ++other) {
      if (other != root) port.send_remote(other, all[other]);
    }
    if (!port.is_inter) port.copy(all[root], mine);
  } else if (root != proc_null) {
    port.receive_remote(root, mine);
  }
  co_await end_of_step{port};
}

/// The blocks are equal.
template <class Port>
steps gather_by_tree(Port& port, buffer mine, const blocks& all, int root) {
  const tree links{port, root, false};
  const branch own = links.own();
  const blocks held = links.is_root() ? all : room_for(port, own, mine);
  for (int each = 0; each < links.children(); ++each) {
    port.receive(links.child(each).rank, blocks_of(links.child(each), own, held));
  }
  port.copy(mine, held[port.rank - own.first]);
  co_await end_of_step{port};
  if (links.is_root()) co_return;
  port.send(links.parent(), held.run(0, own.count));
  co_await end_of_step{port};
}

/// The blocks are equal.
template <class Port>
steps scatter_by_tree(Port& port, const blocks& all, buffer mine, int root) {
  const tree links{port, root, false};
  const branch own = links.own();
  const blocks held = links.is_root() ? all : room_for(port, own, mine);
  if (!links.is_root()) {
    port.receive(links.parent(), held.run(0, own.count));
    co_await end_of_step{port};
  }
  for (int each = links.children(); each-- != 0;) {
    port.send(links.child(each).rank, blocks_of(links.child(each), own, held));
  }
  port.copy(held[port.rank - own.first], mine);
  co_await end_of_step{port};
}

}  // namespace mpixx::detail::collective
