// Algorithms for allgather within one group. In place, `mine` is this rank's block of `all`.
#pragma once

#include <algorithm>

#include "mpixx/comm/detail/blocks.hpp"
#include "mpixx/core/collective/port.hpp"

namespace mpixx::detail::collective {

/// The bytes in `count` blocks from `first` on, going round after the last.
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

template <class Port>
steps allgather_directly(Port& port, buffer mine, const blocks& all) {
  for (int distance = 1; distance < port.size; ++distance) port.send(port.ahead(distance), mine);
  for (int distance = 1; distance < port.size; ++distance) {
    port.receive(port.ahead(-distance), all[port.ahead(-distance)]);
  }
  port.copy(mine, all[port.rank]);
  co_await end_of_step{port};
}

/// Bruck's algorithm: each round doubles a run of packed blocks that starts with this rank's.
template <class Port>
steps allgather_by_doubling(Port& port, buffer mine, const blocks& all) {
  std::byte* const packed = port.scratch.bytes(bytes_in(all, 0, port.size)).base;
  std::size_t filled = all[port.rank].size;
  port.copy(mine, buffer::of_bytes(packed, filled));
  for (int distance = 1; distance < port.size; distance *= 2) {
    const int count = std::min(distance, port.size - distance);
    const std::size_t arriving = bytes_in(all, port.ahead(distance), count);
    port.send(port.ahead(-distance), buffer::of_bytes(packed, bytes_in(all, port.rank, count)));
    port.receive(port.ahead(distance), buffer::of_bytes(packed + filled, arriving));
    filled += arriving;
    co_await end_of_step{port};
  }
  unpack_blocks(unpack_blocks(packed, all, port.rank, port.size - port.rank), all, 0, port.rank);
}

template <class Port>
steps allgather_by_ring(Port& port, buffer mine, const blocks& all) {
  port.copy(mine, all[port.rank]);
  for (int age = 0; age < port.size - 1; ++age) {
    port.send(port.ahead(1), all[port.ahead(-age)]);
    port.receive(port.ahead(-1), all[port.ahead(-age - 1)]);
    co_await end_of_step{port};
  }
}

template <class Port>
steps allgather_within(Port& port, const buffer& mine, const blocks& all) {
  if (port.few()) return allgather_directly(port, mine, all);
  if (bytes_in(all, 0, port.size) / port.size < port.limits.direct_block) {
    return allgather_by_doubling(port, mine, all);
  }
  return allgather_by_ring(port, mine, all);
}

}  // namespace mpixx::detail::collective
