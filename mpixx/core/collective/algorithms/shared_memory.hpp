// Algorithms through the shared memory of one host. After each, `shared.declined()` says whether
// the call must use messages after all, as it must for device memory.
#pragma once

#include "mpixx/comm/detail/blocks.hpp"
#include "mpixx/core/collective/shared/shared_rounds.hpp"

namespace mpixx::detail::collective {

/// A larger block is faster as a message, which is copied once, by both ends if cores are free.
inline constexpr std::size_t largest_shared_block = 128 << 10;

// These serve the ranks of one host, also where the communicator has other hosts.
coroutine barrier_shared(algorithm_comm& comm, shared_rounds& shared);
coroutine broadcast_shared(algorithm_comm& comm, shared_rounds& shared, const buffer& data,
                           int root);
/// The root may be `all_ranks`. Otherwise only the root has an `out`.
coroutine reduce_shared(algorithm_comm& comm, shared_rounds& shared, const buffer& in,
                        const buffer& out, predefined_reduction operation, int root);

// These need a communicator of one host. An allgather's blocks must be equal.
coroutine allgather_shared(algorithm_comm& comm, shared_rounds& shared, const buffer& mine,
                           const blocks& all);
/// `out` gets the bytes of the result from `first` on. It may lie at the start of `in`.
coroutine reduce_scatter_shared(algorithm_comm& comm, shared_rounds& shared, const buffer& in,
                                const buffer& out, predefined_reduction operation,
                                std::size_t first);
coroutine alltoall_shared(algorithm_comm& comm, shared_rounds& shared, const blocks& out,
                          const blocks& in);

/// Follows an attempt through shared memory with `by_messages()`, if the attempt is declined.
template <class Fallback>
[[gnu::always_inline]] inline coroutine or_else(const shared_rounds& shared, coroutine attempt,
                                                const Fallback& by_messages) {
  if (attempt.done() && !shared.declined()) [[likely]] {
    return attempt;
  }
  return [](const shared_rounds& rounds, coroutine first, Fallback second) -> coroutine {
    co_await first;
    if (rounds.declined()) co_await second();
  }(shared, std::move(attempt), by_messages);
}

}  // namespace mpixx::detail::collective
