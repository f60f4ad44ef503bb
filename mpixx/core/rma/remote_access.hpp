// The origin's side of accesses and locks that go to their target as messages.
#pragma once

#include <cstdint>
#include <span>

#include "mpixx/core/rma/protocol.hpp"
#include "mpixx/window/detail/access.hpp"

namespace mpixx::detail {

struct remote_access {
  window_action action;
  const place& where;
  std::int64_t offset;
  const buffer& origin;  ///< Empty if no data goes to the target.
  const buffer& result;  ///< Empty if no data comes back.
  predefined_reduction operation = predefined_reduction::replace;
  std::span<const std::byte> operands{};  ///< Copied at once, as part of the fixed fields.
};

/// Sends an access to its target. It takes the lane itself.
void send_access(window_state& window, const remote_access& access, request* tracker);

// The caller holds the lane for the remaining functions.

/// An origin that holds other locks must not queue for a shared lock behind an exclusive request.
/// That request may wait for a rank that is itself queued for one of this origin's locks.
inline bool may_skip_queue(const window_state& window, lock_type type) noexcept {
  return type == lock_type::shared && window.locked_targets.load(std::memory_order_relaxed) > 1;
}

/// Returns when this process holds the lock that `window.targets[rank].lock` names, or when the
/// target `is_obstructed`.
void acquire_lock(window_state& window, int rank);

/// Comes before an access, which may be the first since MPI_Win_lock_all.
inline void await_lock(window_state& window, int rank) {
  const access_right right = window.targets[rank].right.load(std::memory_order_relaxed);
  if (right == access_right::postponed || right == access_right::requested) [[unlikely]] {
    acquire_lock(window, rank);
  }
}

/// Asks a target to acknowledge the updates that it has been sent, if there are any.
void request_acknowledgement(window_state& window, int rank);

}  // namespace mpixx::detail
