// Takes and releases a remote target's lock with reads and writes alone, which every card has.
//
// Behind a target's `epoch_lock` lies a byte for each rank: its *claim*. An origin writes its
// claim, and then reads the lock and all claims. Whoever takes the lock with a processor's atomics
// reads the claims afterwards too. So of two that conflict, at least one sees the other. It
// withdraws, and joins the target's queue, which is the only case that needs the target's work.
#pragma once

#include <cstddef>
#include <span>

#include "mpixx/core/rma/window_state.hpp"

namespace mpixx::detail {

/// Gives the room of a target's locks and claims, in units of `target_locks`.
inline std::size_t lock_slots_for(const window_state& window) noexcept {
  return window.rdma ? 2 + (window.targets.size() - 1) / sizeof(target_locks) : 1;
}

// The caller holds the lane for the remaining functions.

/// Gives a rank's claim on this process.
lock_hold claim_of(window_state& window, int rank) noexcept;

/// Says whether a claim behind these locks keeps out a holder of this type.
bool is_claimed_against(const window_state& window, const target_locks& locks, lock_type type);

/// Takes a lock that is mapped here. After a failure the caller must see that the target's queue is
/// served, since it may have held the lock for a moment.
inline bool try_mapped_lock(const window_state& window, target_locks& locks, lock_type type,
                            bool skips_queue) {
  if (!(skips_queue ? locks.epochs.try_lock_ahead(type) : locks.epochs.try_lock(type)))
    return false;
  if (!window.rdma || !is_claimed_against(window, locks, type)) return true;
  static_cast<void>(locks.epochs.unlock(type));
  return false;
}

/// Takes the lock that `window.targets[rank].lock` names. After a failure the caller must ask the
/// target for it.
bool try_claim(window_state& window, int rank, bool skips_queue);
/// Clears this rank's claims on those of the ranks from `first` up to `end` where it has one.
void release_claims(window_state& window, int first, int end);

}  // namespace mpixx::detail
