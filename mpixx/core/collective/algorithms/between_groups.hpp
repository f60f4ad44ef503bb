// Algorithms for intercommunicators. Each group works within itself, and rank 0 speaks for it.
#pragma once

#include "mpixx/core/collective/algorithms/reduce.hpp"

namespace mpixx::detail::collective {

/// Rank 0's `out` becomes the `in` of every rank of the other group.
template <class Port>
steps exchange_through_leaders(Port& port, buffer out, buffer in) {
  if (port.rank == 0) {
    port.send_remote(0, out);
    port.receive_remote(0, in);
    co_await end_of_step{port};
  }
  co_await broadcast_within(port, in, 0);
}

template <class Port>
steps barrier_between(Port& port) {
  const buffer nothing;
  co_await barrier_within(port);
  co_await exchange_through_leaders(port, nothing, nothing);
}

template <class Port>
steps broadcast_between(Port& port, buffer data, int root) {
  if (root == proc_null) co_return;
  if (root == this_root) {
    port.send_remote(0, data);
  } else if (port.rank == 0) {
    port.receive_remote(root, data);
  }
  co_await end_of_step{port};
  if (root != this_root) co_await broadcast_within(port, data, 0);
}

template <class Port>
steps reduce_between(Port& port, buffer in, buffer out, const reduction& operation, int root) {
  if (root == this_root) {
    port.receive_remote(0, out);
  } else if (root != proc_null) {
    const buffer total = port.rank == 0 ? port.scratch.like(in) : buffer{};
    co_await reduce_within(port, in, total, operation, 0);
    if (port.rank == 0) port.send_remote(root, total);
  }
  co_await end_of_step{port};
}

template <class Port>
steps allreduce_between(Port& port, buffer in, buffer out, const reduction& operation) {
  const buffer total = port.rank == 0 ? port.scratch.like(in) : buffer{};
  co_await reduce_within(port, in, total, operation, 0);
  co_await exchange_through_leaders(port, total, out);
}

/// Only the other group knows the sizes of this group's blocks, so its leader collects them.
template <class Port>
steps allgather_between(Port& port, buffer mine, const blocks& all) {
  const buffer packed = port.scratch.bytes(bytes_in(all, 0, port.remote_size));
  port.send_remote(0, mine);
  if (port.rank == 0) {
    std::byte* next = packed.base;
    for (int other = 0; other < port.remote_size; ++other) {
      port.receive_remote(other, buffer::of_bytes(next, all[other].size));
      next += all[other].size;
    }
  }
  co_await end_of_step{port};
  co_await broadcast_within(port, packed, 0);
  unpack_blocks(packed.base, all, 0, port.remote_size);
}

}  // namespace mpixx::detail::collective
