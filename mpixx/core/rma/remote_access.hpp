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
  const buffer& result;  ///< Empty if none comes back.
  predefined_reduction operation = predefined_reduction::replace;
  std::span<const std::byte> operands{};  ///< Copied at once, as part of the fixed fields.
};

/// Takes the lane.
void send_access(window_state& window, const remote_access& access, request* tracker);

// The lane is held for the rest.

/// A sharer that holds other locks must not wait behind an exclusive request: that one may be
/// waiting for a rank that is waiting, in the same way, for the locks that this one holds.
inline bool may_pass_line(const window_state& window, lock_type type) noexcept {
  return type == lock_type::shared && window.locked_targets.load(std::memory_order_relaxed) > 1;
}

/// Returns when this process holds the lock that `window.targets[rank].lock` names.
void acquire_lock(window_state& window, int rank);

/// Asks a target to confirm the updates that it has been sent, if there are any.
void ask_confirmation(window_state& window, int rank);

}  // namespace mpixx::detail
