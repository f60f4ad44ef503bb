// Algorithms for intercommunicators. Each group runs an intracommunicator's algorithm, and its
// leader, rank 0, communicates with the other group.
#pragma once

#include "mpixx/core/collective/algorithms/reduce.hpp"

namespace mpixx::detail::collective {

/// Rank 0's `out` becomes the `in` of every rank of the other group.
template <class Comm>
coroutine exchange_through_leaders(Comm& comm, buffer out, buffer in) {
  if (comm.rank == 0) {
    comm.send_remote(0, out);
    comm.receive_remote(0, in);
    co_await end_of_round{comm};
  }
  co_await broadcast_intra(comm, in, 0);
}

template <class Comm>
coroutine barrier_inter(Comm& comm) {
  const buffer nothing;
  co_await barrier_intra(comm);
  co_await exchange_through_leaders(comm, nothing, nothing);
}

template <class Comm>
coroutine broadcast_inter(Comm& comm, buffer data, int root) {
  if (root == proc_null) co_return;
  if (root == this_root) {
    comm.send_remote(0, data);
  } else if (comm.rank == 0) {
    comm.receive_remote(root, data);
  }
  co_await end_of_round{comm};
  if (root != this_root) co_await broadcast_intra(comm, data, 0);
}

template <class Comm>
coroutine reduce_inter(Comm& comm, buffer in, buffer out, const reduction& operation, int root) {
  if (root == this_root) {
    comm.receive_remote(0, out);
  } else if (root != proc_null) {
    const buffer total = comm.rank == 0 ? comm.scratch.like(in) : buffer{};
    co_await reduce_intra(comm, in, total, operation, 0);
    if (comm.rank == 0) comm.send_remote(root, total);
  }
  co_await end_of_round{comm};
}

template <class Comm>
coroutine allreduce_inter(Comm& comm, buffer in, buffer out, const reduction& operation) {
  const buffer total = comm.rank == 0 ? comm.scratch.like(in) : buffer{};
  co_await reduce_intra(comm, in, total, operation, 0);
  co_await exchange_through_leaders(comm, total, out);
}

/// Only the other group knows the sizes of this group's blocks, so its leader gathers them.
template <class Comm>
coroutine allgather_inter(Comm& comm, buffer mine, const blocks& all) {
  const buffer packed = comm.scratch.bytes(bytes_in(all, 0, comm.remote_size));
  comm.send_remote(0, mine);
  if (comm.rank == 0) {
    std::byte* next = packed.base;
    for (int other = 0; other < comm.remote_size; ++other) {
      comm.receive_remote(other, buffer::of_bytes(next, all[other].size));
      next += all[other].size;
    }
  }
  co_await end_of_round{comm};
  co_await broadcast_intra(comm, packed, 0);
  unpack_blocks(packed.base, all, 0, comm.remote_size);
}

}  // namespace mpixx::detail::collective
