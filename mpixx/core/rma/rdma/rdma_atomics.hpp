// Accumulates that the network's atomics carry out.
//
// A card's atomics and a processor's are not atomic together. So in a window that `uses_atomics`,
// every accumulate of integers of 4 or 8 bytes goes through the network, even from the target
// itself. Accumulates of other types need not be atomic with those. A card takes one element at a
// time, so a window uses its atomics only where accumulates are known to be short.
#pragma once

#include <cstdint>

#include "mpixx/core/rma/remote_access.hpp"

namespace mpixx::detail {

/// A window whose parts are no larger holds counters and locks.
inline constexpr std::int64_t largest_part_for_atomics = 512;

/// Carries out and completes an accumulate in a window that has an `rdma_window`, or returns false
/// if no rank would use the network for it. It takes the lane itself.
bool try_atomics(window_state& window, const remote_access& access, request* tracker);

}  // namespace mpixx::detail
