// Algorithms for gather and scatter. `all` is significant only at the root.
#pragma once

#include "mpixx/comm/detail/blocks.hpp"
#include "mpixx/core/collective/algorithms/tree.hpp"

namespace mpixx::detail::collective {

/// Whether equal blocks of this size are worth forwarding along a tree.
inline bool forwards_blocks(const algorithm_comm& comm, std::size_t block_bytes) noexcept {
  return !comm.is_inter && !comm.has_few_ranks() && block_bytes < comm.limits.direct_block;
}

/// Whether this rank is the root that `root` names, in either kind of communicator.
inline bool is_root(const team& members, int root) noexcept {
  return root == (members.is_inter ? this_root : members.rank);
}

/// The packed blocks of `part`, among those of `whole`.
inline buffer blocks_of(const subtree& part, const subtree& whole, const blocks& held) noexcept {
  return held.run(part.first - whole.first, part.count);
}

/// Allocates a block of the size of `mine` for each rank of a subtree.
inline blocks room_for(algorithm_comm& comm, const subtree& part, const buffer& mine) {
  if (part.count == 1) return blocks{mine};
  const buffer room = comm.scratch.bytes(mine.size * static_cast<std::size_t>(part.count));
  return blocks{buffer::of_bytes(room.base, mine.size)};
}

template <class Comm>
coroutine gather_directly(Comm& comm, buffer mine, const blocks& all, int root) {
  if (is_root(comm, root)) {
    for (int other = 0; other < comm.remote_size; ++other) {
      if (other != root) comm.receive_remote(other, all[other]);
    }
    if (!comm.is_inter) comm.copy(mine, all[root]);
  } else if (root != proc_null) {
    comm.send_remote(root, mine);
  }
  co_await end_of_round{comm};
}

template <class Comm>
coroutine scatter_directly(Comm& comm, const blocks& all, buffer mine, int root) {
  if (is_root(comm, root)) {
    for (int other = 0; other < comm.remote_size; ++other) {
      if (other != root) comm.send_remote(other, all[other]);
    }
    if (!comm.is_inter) comm.copy(all[root], mine);
  } else if (root != proc_null) {
    comm.receive_remote(root, mine);
  }
  co_await end_of_round{comm};
}

/// Gathers equal blocks along a binomial tree.
template <class Comm>
coroutine gather_by_tree(Comm& comm, buffer mine, const blocks& all, int root) {
  const tree links{comm, root, false};
  const subtree own = links.own();
  const blocks held = links.is_root() ? all : room_for(comm, own, mine);
  for (int each = 0; each < links.children(); ++each) {
    comm.receive(links.child(each).rank, blocks_of(links.child(each), own, held));
  }
  comm.copy(mine, held[comm.rank - own.first]);
  co_await end_of_round{comm};
  if (links.is_root()) co_return;
  comm.send(links.parent(), held.run(0, own.count));
  co_await end_of_round{comm};
}

/// Scatters equal blocks along a binomial tree.
template <class Comm>
coroutine scatter_by_tree(Comm& comm, const blocks& all, buffer mine, int root) {
  const tree links{comm, root, false};
  const subtree own = links.own();
  const blocks held = links.is_root() ? all : room_for(comm, own, mine);
  if (!links.is_root()) {
    comm.receive(links.parent(), held.run(0, own.count));
    co_await end_of_round{comm};
  }
  for (int each = links.children(); each-- != 0;) {
    comm.send(links.child(each).rank, blocks_of(links.child(each), own, held));
  }
  comm.copy(held[comm.rank - own.first], mine);
  co_await end_of_round{comm};
}

}  // namespace mpixx::detail::collective
