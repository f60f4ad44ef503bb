// Algorithms for allgather within one group. With MPI_IN_PLACE, `mine` is a block of `all`.
#pragma once

#include <algorithm>

#include "mpixx/comm/detail/blocks.hpp"
#include "mpixx/core/collective/algorithm_comm.hpp"

namespace mpixx::detail::collective {

/// The bytes in `count` blocks from `first` on, wrapping around after the last block.
inline std::size_t bytes_in(const blocks& all, int first, int count) noexcept {
  if (all.equal()) return all.run(0, count).size;
  std::size_t total = 0;
  for (int each = first; each < first + count; ++each) {
    total += all.listed()[each % all.listed().size()].size;
  }
  return total;
}

/// Fills `count` blocks from packed bytes, and returns the bytes after them.
inline const std::byte* unpack_blocks(const std::byte* packed, const blocks& all, int first,
                                      int count) {
  const int at_once = all.equal() ? count : 1;
  for (int each = first; each < first + count; each += at_once) {
    const buffer target = all.equal() ? all.run(each, at_once) : all[each];
    unpack({packed, target.size}, target, 0);
    packed += target.size;
  }
  return packed;
}

template <class Comm>
coroutine allgather_directly(Comm& comm, buffer mine, const blocks& all) {
  for (int distance = 1; distance < comm.size; ++distance) comm.send(comm.ahead(distance), mine);
  for (int distance = 1; distance < comm.size; ++distance) {
    comm.receive(comm.ahead(-distance), all[comm.ahead(-distance)]);
  }
  comm.copy(mine, all[comm.rank]);
  co_await end_of_round{comm};
}

/// Bruck's algorithm: each round doubles a run of packed blocks that starts with this rank's.
template <class Comm>
coroutine allgather_bruck(Comm& comm, buffer mine, const blocks& all) {
  std::byte* const packed = comm.scratch.bytes(bytes_in(all, 0, comm.size)).base;
  std::size_t filled = all[comm.rank].size;
  comm.copy(mine, buffer::of_bytes(packed, filled));
  for (int distance = 1; distance < comm.size; distance *= 2) {
    const int count = std::min(distance, comm.size - distance);
    const std::size_t arriving = bytes_in(all, comm.ahead(distance), count);
    comm.send(comm.ahead(-distance), buffer::of_bytes(packed, bytes_in(all, comm.rank, count)));
    comm.receive(comm.ahead(distance), buffer::of_bytes(packed + filled, arriving));
    filled += arriving;
    co_await end_of_round{comm};
  }
  unpack_blocks(unpack_blocks(packed, all, comm.rank, comm.size - comm.rank), all, 0, comm.rank);
}

template <class Comm>
coroutine allgather_by_ring(Comm& comm, buffer mine, const blocks& all) {
  comm.copy(mine, all[comm.rank]);
  for (int age = 0; age < comm.size - 1; ++age) {
    comm.send(comm.ahead(1), all[comm.ahead(-age)]);
    comm.receive(comm.ahead(-1), all[comm.ahead(-age - 1)]);
    co_await end_of_round{comm};
  }
}

template <class Comm>
coroutine allgather_intra(Comm& comm, const buffer& mine, const blocks& all) {
  if (comm.has_few_ranks()) return allgather_directly(comm, mine, all);
  if (bytes_in(all, 0, comm.size) / comm.size < comm.limits.direct_block) {
    return allgather_bruck(comm, mine, all);
  }
  return allgather_by_ring(comm, mine, all);
}

}  // namespace mpixx::detail::collective
