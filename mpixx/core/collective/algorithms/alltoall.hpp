// Algorithms for all-to-all exchanges, with every rank or with neighbours.
#pragma once

#include <algorithm>
#include <span>

#include "mpixx/comm/detail/blocks.hpp"
#include "mpixx/core/collective/port.hpp"

namespace mpixx::detail::collective {

/// In turn `t`, rank `r` exchanges with rank `t - r`, which sees the same pair. A step has several
/// turns. This serves for two groups too. In place, `out` and `in` are the same object.
template <class Port>
steps alltoall_in_pairs(Port& port, const blocks& out, const blocks& in) {
  constexpr int turns_in_a_step = 32;
  const int turns = std::max(port.size, port.remote_size);
  // Empty blocks are sent only where that is cheap. They reveal ranks that disagree on a count.
  const bool skips_empty = turns > turns_in_a_step && !in.equal();
  const auto for_partners = [&port, turns](int first_turn, auto action) {
    for (int turn = first_turn; turn < std::min(first_turn + turns_in_a_step, turns); ++turn) {
      const int partner = turn - port.rank + (turn < port.rank ? turns : 0);
      if (port.is_inter ? partner < port.remote_size : partner != port.rank) action(partner);
    }
  };
  for (int turn = 0; turn < turns; turn += turns_in_a_step) {
    for_partners(turn, [&](int partner) {
      buffer block = out[partner];
      if (block.size == 0 && skips_empty) return;
      if (&out == &in) {
        block = port.step_scratch.bytes(block.size);
        port.copy(out[partner], block);
      }
      port.send_remote(partner, block);
    });
    for_partners(turn, [&](int partner) {
      if (in[partner].size != 0 || !skips_empty) port.receive_remote(partner, in[partner]);
    });
    if (turn == 0 && !port.is_inter) port.copy(out[port.rank], in[port.rank]);
    co_await end_of_step{port};
  }
}

/// Bruck's algorithm for equal blocks: one that has `d` places to go moves once for each bit of
/// `d`.
template <class Port>
steps alltoall_by_forwarding(Port& port, const blocks& out, const blocks& in) {
  const std::size_t bytes = in[0].size;
  const auto room = [&port, bytes](int count) {
    return blocks{buffer::of_bytes(port.scratch.bytes(bytes * count).base, bytes)};
  };
  const blocks by_distance = room(port.size);
  const blocks leaving = room(port.size / 2);
  const blocks arriving = room(port.size / 2);
  for (int each = 0; each < port.size; ++each) port.copy(out[port.ahead(each)], by_distance[each]);
  for (int bit = 1; bit < port.size; bit *= 2) {
    int moved = 0;
    for (int first = bit; first < port.size; first += 2 * bit) {
      const int count = std::min(bit, port.size - first);
      port.copy(by_distance.run(first, count), leaving.run(moved, count));
      moved += count;
    }
    port.send(port.ahead(bit), leaving.run(0, moved));
    port.receive(port.ahead(-bit), arriving.run(0, moved));
    co_await end_of_step{port};
    for (int first = bit; first < port.size; first += 2 * bit) {
      const int count = std::min(bit, port.size - first);
      port.copy(arriving.run((first - bit) / 2, count), by_distance.run(first, count));
    }
  }
  for (int each = 0; each < port.size; ++each) port.copy(by_distance[each], in[port.ahead(-each)]);
}

/// A rank's neighbours in a topology. Any may be `proc_null`, and one may be named several times.
struct neighborhood {
  std::span<const int> sources{};
  std::span<const int> destinations{};
  /// They are the lower and upper neighbours of each dimension of a grid.
  bool cartesian = false;
};

/// `block_for(i)` goes to destination `i`.
template <class Port, class Blocks>
steps exchange_with_neighbors(Port& port, neighborhood around, Blocks block_for, const blocks& in) {
  for (int each = 0; each < std::ssize(around.destinations); ++each) {
    // What is sent upwards arrives from below, also where one rank is both neighbours.
    const int index = around.cartesian ? each ^ 1 : each;
    const int to = around.destinations[index];
    if (to != proc_null) port.send(to, block_for(index));
  }
  for (int each = 0; each < std::ssize(around.sources); ++each) {
    if (around.sources[each] != proc_null) port.receive(around.sources[each], in[each]);
  }
  co_await end_of_step{port};
}

}  // namespace mpixx::detail::collective
