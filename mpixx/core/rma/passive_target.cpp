// Epochs that the target has no part in: lock, lock_all, and the flushes within them.
#include <atomic>

#include "mpixx/core/base/findings.hpp"
#include "mpixx/core/rma/completion.hpp"
#include "mpixx/core/rma/conflicts.hpp"
#include "mpixx/core/rma/rdma/rdma_locks.hpp"
#include "mpixx/core/rma/remote_access.hpp"

namespace mpixx::detail {
namespace {

bool is_locked(const target_state& target) noexcept {
  return target.right.load(std::memory_order_relaxed) > access_right::started;
}

[[noreturn, gnu::noinline]] void refuse_unlocked(window_state& window, int rank) {
  blame_faults_for_closed_epoch(window);
  fail(errc::rma_sync,
       "rank {} is not locked\n  open an epoch with MPI_Win_lock or MPI_Win_lock_all first", rank);
}

/// Orders this process's loads and stores on mapped memory. A program may be polling that memory
/// for another rank's write, which may need this rank's progress or its core, so every 64th call
/// also makes progress.
void synchronise_directly(window_state& window) {
  std::atomic_thread_fence(std::memory_order_seq_cst);
  const std::uint32_t calls = window.direct_synchronisations.load(std::memory_order_relaxed) + 1;
  window.direct_synchronisations.store(calls, std::memory_order_relaxed);
  if (calls % 64 == 0) [[unlikely]] {
    progress();
  }
}

/// Only the survivors of this process need to know how it holds a mapped target's lock.
void show_hold(window_state& window, int rank, lock_hold hold) noexcept {
  if (!window.survives) return;
  window.hold_of(window.comm->rank, rank).store(hold, std::memory_order_relaxed);
}

bool try_mapped_target(window_state& window, int rank, lock_type type) {
  show_hold(window, rank, hold_for(type));
  const bool taken =
      try_mapped_lock(window, *window.targets[rank].locks, type, may_skip_queue(window, type));
  if (!taken) show_hold(window, rank, lock_hold::none);
  return taken;
}

/// Afterwards the target counts as locked, even if it `is_obstructed`.
void take_lock(window_state& window, int rank, lock_type type, int assertions, bool may_postpone) {
  target_state& target = window.targets[rank];
  const auto set_right = [&](access_right right) {
    target.right.store(right, std::memory_order_relaxed);
  };
  target.lock = type;
  window.locked_targets.store(window.locked_targets.load(std::memory_order_relaxed) + 1,
                              std::memory_order_relaxed);
  if ((assertions & assertion::no_check) != 0) {
    set_right(access_right::unchecked);
  } else if (target.locks != nullptr && try_mapped_target(window, rank, type)) {
    set_right(access_right::locked);
  } else if (target.locks == nullptr && may_postpone) {
    set_right(access_right::postponed);
  } else {
    acquire_lock(window, rank);
  }
}

/// Releases a target's lock. All accesses to that target must be complete, and a claim cleared.
void release_lock(window_state& window, int rank) {
  target_state& target = window.targets[rank];
  const access_right right = target.right.load(std::memory_order_relaxed);
  target.right.store(access_right::none, std::memory_order_relaxed);
  window.locked_targets.store(window.locked_targets.load(std::memory_order_relaxed) - 1,
                              std::memory_order_relaxed);
  target.failed_holder.reset();
  if (right != access_right::locked) return;
  if (target.locks == nullptr) {
    notify(window, rank, window_action::unlock, target.lock);
  } else {
    const bool is_awaited = target.locks->epochs.unlock(target.lock);
    show_hold(window, rank, lock_hold::none);
    if (!is_awaited) return;
    notify(window, rank, window_action::serve_queue);
  }
  // Origins that are queued for the lock wake the target's helper less and less often.
  peer_of(window, rank).path.wake_helper();
}

/// Ends the epoch on one target, and throws what has gone wrong in it.
[[gnu::always_inline]] inline void end_epoch(window_state& window, int rank) {
  if (window.targets[rank].locks == nullptr) complete_accesses(window, rank, flush_kind::remote);
  if (window.rdma) release_claims(window, rank, rank + 1);
  if (!is_obstructed(window, rank) && window.remote_error.empty())
    return release_lock(window, rank);
  const auto obstacle = obstacle_to(window, rank);
  release_lock(window, rank);
  throw_errors(window, obstacle);
}

/// Ends the epoch of MPI_Win_lock_all, which has locked the ranks below `end`.
void end_epoch_on_all(window_state& window, int end) {
  complete_all_accesses(window, flush_kind::remote);
  if (window.rdma) release_claims(window, 0, end);
  for (int rank = 0; rank < end; ++rank) release_lock(window, rank);
  window.all_locked = false;
  throw_errors(window, obstacle_to_all(window));
}

std::exception_ptr obstacle_to_locked_targets(const window_state& window) {
  if (!window.has_faults.load(std::memory_order_relaxed)) return nullptr;
  for (int rank = 0; rank < window.comm->size(); ++rank) {
    if (is_locked(window.targets[rank]) && is_obstructed(window, rank)) {
      return obstacle_to(window, rank);
    }
  }
  return nullptr;
}

[[gnu::noinline]] void flush_in_general(window_state& window, int rank, flush_kind wanted) {
  const target_state& target = window.targets[rank];
  if (!is_locked(target)) {
    if (window.locked_targets == 0) refuse_unlocked(window, rank);
    blame_faults_for_closed_epoch(window);
    return tolerate("rank {} is not locked", rank);
  }
  if (inspecting.checks) check_accesses(window, rank, wanted == flush_kind::remote);
  {
    const held_lane held{window.comm->engine};
    if (target.locks == nullptr) complete_accesses(window, rank, wanted);
    throw_errors(window, obstacle_to(window, rank));
  }
  if (target.locks != nullptr) synchronise_directly(window);
}

}  // namespace

void lock(window_state& window, lock_type type, int rank, int assertions) {
  check_assertions(assertions, assertion::no_check);
  if (rank == proc_null) return;
  const target_state& target = target_of(window, rank);
  const held_lane held{window.comm->engine};
  prepare_access_epoch(window, true);
  if (is_locked(target)) {
    fail(errc::rma_sync, "rank {} is locked already\n  call MPI_Win_unlock first", rank);
  }
  if (target.is_cut_off) throw_if_any(obstacle_to(window, rank));
  take_lock(window, rank, type, assertions, false);
  if (is_obstructed(window, rank)) end_epoch(window, rank);
}

void unlock(window_state& window, int rank) {
  if (rank == proc_null) return;
  const target_state& target = target_of(window, rank);
  if (!is_locked(target)) refuse_unlocked(window, rank);
  if (inspecting.checks) check_accesses(window, rank, true);
  {
    const held_lane held{window.comm->engine};
    if (window.all_locked) {
      fail(errc::rma_sync, "the epoch was opened by MPI_Win_lock_all\n  use MPI_Win_unlock_all");
    }
    end_epoch(window, rank);
  }
  synchronise_directly(window);
}

void lock_all(window_state& window, int assertions) {
  check_assertions(assertions, assertion::no_check);
  const held_lane held{window.comm->engine};
  prepare_access_epoch(window, false);
  throw_if_any(obstacle_to_all(window));
  window.all_locked = true;
  for (int rank = 0; rank < window.comm->size(); ++rank) {
    take_lock(window, rank, lock_type::shared, assertions, true);
    if (window.has_faults.load(std::memory_order_relaxed)) end_epoch_on_all(window, rank + 1);
  }
}

void unlock_all(window_state& window) {
  if (inspecting.checks) check_accesses(window, any_source, true);
  {
    const held_lane held{window.comm->engine};
    if (!window.all_locked) {
      throw_if_any(obstacle_to_all(window));
      fail(errc::rma_sync, "no epoch from MPI_Win_lock_all is open");
    }
    end_epoch_on_all(window, window.comm->size());
  }
  synchronise_directly(window);
}

[[gnu::flatten]] void flush(window_state& window, int rank, flush_kind wanted) {
  if (rank == proc_null) return;
  const target_state& target = target_of(window, rank);
  const bool needs_only_order = target.locks != nullptr && is_locked(target) &&
                                !inspecting.checks &&
                                !window.has_faults.load(std::memory_order_relaxed);
  needs_only_order ? synchronise_directly(window) : flush_in_general(window, rank, wanted);
}

void flush_all(window_state& window, flush_kind wanted) {
  if (window.locked_targets.load(std::memory_order_relaxed) == 0) {
    blame_faults_for_closed_epoch(window);
    fail(errc::rma_sync,
         "no rank is locked\n  open an epoch with MPI_Win_lock or MPI_Win_lock_all first");
  }
  if (inspecting.checks) check_accesses(window, any_source, wanted == flush_kind::remote);
  {
    const held_lane held{window.comm->engine};
    complete_all_accesses(window, wanted);
    throw_errors(window, obstacle_to_locked_targets(window));
  }
  synchronise_directly(window);
}

void synchronise_memory(window_state& window) { synchronise_directly(window); }

}  // namespace mpixx::detail
