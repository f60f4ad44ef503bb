// Algorithms for all-to-all exchanges, with every rank or with neighbours.
#pragma once

#include <algorithm>
#include <span>

#include "mpixx/comm/detail/blocks.hpp"
#include "mpixx/core/collective/algorithm_comm.hpp"

namespace mpixx::detail::collective {

/// Pairwise exchange, for one group or two. In turn `t`, rank `r` exchanges with rank `t - r`, and
/// a round has several turns. With MPI_IN_PLACE, `out` and `in` are the same object.
template <class Comm>
coroutine alltoall_pairwise(Comm& comm, const blocks& out, const blocks& in) {
  constexpr int turns_in_a_round = 32;
  const int turns = std::max(comm.size, comm.remote_size);
  // Empty blocks are sent only where that is cheap. They reveal ranks that disagree on a count.
  const bool skips_empty = turns > turns_in_a_round && !in.equal();
  const auto for_partners = [&comm, turns](int first_turn, auto action) {
    for (int turn = first_turn; turn < std::min(first_turn + turns_in_a_round, turns); ++turn) {
      const int partner = turn - comm.rank + (turn < comm.rank ? turns : 0);
      if (comm.is_inter ? partner < comm.remote_size : partner != comm.rank) action(partner);
    }
  };
  for (int turn = 0; turn < turns; turn += turns_in_a_round) {
    for_partners(turn, [&](int partner) {
      buffer block = out[partner];
      if (block.size == 0 && skips_empty) return;
      if (&out == &in) {
        block = comm.round_scratch.bytes(block.size);
        comm.copy(out[partner], block);
      }
      comm.send_remote(partner, block);
    });
    for_partners(turn, [&](int partner) {
      if (in[partner].size != 0 || !skips_empty) comm.receive_remote(partner, in[partner]);
    });
    if (turn == 0 && !comm.is_inter) comm.copy(out[comm.rank], in[comm.rank]);
    co_await end_of_round{comm};
  }
}

/// Bruck's algorithm for equal blocks. A block bound `d` ranks ahead moves once for each bit of
/// `d`.
template <class Comm>
coroutine alltoall_bruck(Comm& comm, const blocks& out, const blocks& in) {
  const std::size_t bytes = in[0].size;
  const auto room = [&comm, bytes](int count) {
    return blocks{buffer::of_bytes(comm.scratch.bytes(bytes * count).base, bytes)};
  };
  const blocks by_distance = room(comm.size);
  const blocks leaving = room(comm.size / 2);
  const blocks arriving = room(comm.size / 2);
  for (int each = 0; each < comm.size; ++each) comm.copy(out[comm.ahead(each)], by_distance[each]);
  for (int bit = 1; bit < comm.size; bit *= 2) {
    int moved = 0;
    for (int first = bit; first < comm.size; first += 2 * bit) {
      const int count = std::min(bit, comm.size - first);
      comm.copy(by_distance.run(first, count), leaving.run(moved, count));
      moved += count;
    }
    comm.send(comm.ahead(bit), leaving.run(0, moved));
    comm.receive(comm.ahead(-bit), arriving.run(0, moved));
    co_await end_of_round{comm};
    for (int first = bit; first < comm.size; first += 2 * bit) {
      const int count = std::min(bit, comm.size - first);
      comm.copy(arriving.run((first - bit) / 2, count), by_distance.run(first, count));
    }
  }
  for (int each = 0; each < comm.size; ++each) comm.copy(by_distance[each], in[comm.ahead(-each)]);
}

/// `block_for(i)` goes to destination `i`.
template <class Comm, class Blocks>
coroutine exchange_with_neighbors(Comm& comm, neighborhood around, Blocks block_for,
                                  const blocks& in) {
  for (int each = 0; each < std::ssize(around.destinations); ++each) {
    // What is sent upwards arrives from below, also where one rank is both neighbours.
    const int index = around.cartesian ? each ^ 1 : each;
    const int to = around.destinations[index];
    if (to != proc_null) comm.send(to, block_for(index));
  }
  for (int each = 0; each < std::ssize(around.sources); ++each) {
    if (around.sources[each] != proc_null) comm.receive(around.sources[each], in[each]);
  }
  co_await end_of_round{comm};
}

}  // namespace mpixx::detail::collective
