// Moves long data through shared memory, one level of a host's hierarchy in each round.
//
// The data goes in chunks that fit an area. A domain holds a chunk in pieces, one at each of its
// ranks. On the way up, each rank reduces its piece from those of the domain's parts. On the way
// down, it copies its piece from the domain above. So all ranks share the work, a cache line has a
// few readers, and each byte leaves and enters a domain once.
#pragma once

#include "mpixx/comm/detail/blocks.hpp"
#include "mpixx/core/collective/shared/shared_rounds.hpp"

namespace mpixx::detail::collective {

// Each caller has taken its areas. `root` is a rank, as in shared_memory.hpp.
coroutine broadcast_by_pieces(algorithm_comm& comm, shared_rounds& shared, shared_call call,
                              buffer data, int root);
/// `out` gets the bytes of the result from `first` on, and is empty on a rank that gets none.
coroutine reduce_by_pieces(algorithm_comm& comm, shared_rounds& shared, shared_call call,
                           kernel combine, buffer in, buffer out, int root, std::size_t first = 0);
coroutine allgather_by_pieces(algorithm_comm& comm, shared_rounds& shared, shared_call call,
                              buffer mine, const blocks& all);

/// Ends the round of the data at `offset`. The first such round also agrees on the call.
inline shared_rounds::round_end end_round_at(std::size_t offset, algorithm_comm& comm,
                                             shared_rounds& shared, const shared_call& call) {
  return offset == 0 ? shared.agree(comm, call, true) : shared.end_round();
}

}  // namespace mpixx::detail::collective
