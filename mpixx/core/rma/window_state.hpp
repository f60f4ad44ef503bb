// The shared state behind a window value or handle.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "mpixx/core/comm/comm_state.hpp"
#include "mpixx/core/rma/attached_regions.hpp"
#include "mpixx/core/rma/target_locks.hpp"

namespace mpixx::detail {

class shared_range;
struct rdma_window;

/// A target caches this many derived types of each origin. The origin chooses the slot.
inline constexpr std::size_t type_slots = 32;

/// The epoch in which a target may be accessed, apart from a fence's, which opens all targets.
enum class access_right : std::uint8_t {
  none,
  started,    ///< The target is in the group of MPI_Win_start.
  unchecked,  ///< Locked with MPI_MODE_NOCHECK, so no lock was taken.
  postponed,  ///< MPI_Win_lock_all asks a remote target for its lock on the first access.
  requested,
  locked,
  claimed,  ///< The lock was taken by RDMA; see rdma_locks.hpp.
};

/// How an origin holds a target's lock, or is trying to. It tells whose lock a failed rank has.
enum class lock_hold : std::uint8_t { none, shared, exclusive };

constexpr lock_hold hold_for(lock_type type) noexcept {
  return type == lock_type::exclusive ? lock_hold::exclusive : lock_hold::shared;
}

/// What this process knows of one rank as a target.
struct target_state {
  /// The locks are set if the rank's memory is mapped here, as this process's own always is.
  target_locks* locks = nullptr;
  std::byte* base = nullptr;
  std::int64_t size = 0;
  std::int64_t unit = 1;
  /// Equals `size` if the part is allocated and mapped and MPIXX_CHECK is off, and is otherwise -1.
  std::int64_t fast_path_size = -1;
  /// Where a created part of host memory lies in its own process, and otherwise 0.
  std::uint64_t remote_address = 0;
  /// Writers hold the lane. Relaxed order suffices, as a program's accesses follow its locks.
  std::atomic<access_right> right = access_right::none;
  /// The rank's holds on each target, if they lie in shared memory; see `hold_of`.
  std::atomic<lock_hold>* holds = nullptr;
  std::atomic<lock_hold> hold_here = lock_hold::none;  ///< Any other rank's hold on this process.

  // The lane guards the rest.
  lock_type lock = lock_type::shared;
  bool unflushed = false;            ///< The target was sent an update since the last flush.
  bool listed = false;               ///< The target is in `window_state::busy_targets`.
  bool is_cut_off = false;           ///< The rank has failed, or the window has been revoked.
  std::uint32_t answers = 0;         ///< Packets that this process expects of the target.
  std::uint32_t completions = 0;     ///< The rank's MPI_Win_completes that no wait has used.
  std::optional<int> failed_holder;  ///< The rank because of which the target refused its lock.
  std::uint32_t unfinished = 0;      ///< Accesses that still use the origin's memory.
  std::uint32_t unacknowledged = 0;  ///< Acknowledgements that the target has yet to send.
  std::uint32_t posts = 0;           ///< The target's posts that no MPI_Win_start has used.
  std::uint32_t updates = 0;         ///< Updates that were sent since the last flush.
  std::uint32_t updates_before = 0;  ///< The number of updates that the last flush completed.
  std::unique_ptr<std::array<std::uint64_t, type_slots>> known_types;
};

struct lock_request {
  int origin;
  lock_type type;
};

struct window_state : object, std::enable_shared_from_this<window_state> {
  window_state(std::shared_ptr<comm_state> own_comm, window_flavor kind);
  ~window_state();

  [[nodiscard]] target_state& own() noexcept { return targets[comm->rank]; }
  /// One of the two ranks is this process. A hold is set before the lock is taken and cleared after
  /// it is released, and those two operations order it.
  [[nodiscard]] std::atomic<lock_hold>& hold_of(int origin, int target) noexcept {
    target_state& holder = targets[origin];
    return holder.holds != nullptr ? holder.holds[target] : holder.hold_here;
  }

  std::shared_ptr<comm_state> comm;  ///< A duplicate that only the window uses.
  window_flavor flavor;
  std::vector<target_state> targets;
  info hints;

  // These members concern failures; see failures.hpp.
  bool survives = false;  ///< Some rank's job goes on after a failure.
  bool is_revoked = false;
  std::vector<int> failed;  ///< The ranks that are known to have failed, in ascending order.
  /// Some target is cut off. This is relaxed, since it only says that the lane must be taken.
  std::atomic<bool> has_faults = false;

  // These members are the origin's. Mapped accesses use the atomics, relaxed, without the lane.
  std::atomic<bool> fence_open = false;
  std::atomic<bool> fence_used = false;
  std::atomic<std::uint32_t> direct_synchronisations = 0;
  std::atomic<int> locked_targets = 0;
  bool all_locked = false;
  std::optional<std::vector<int>> started;  ///< The ranks of MPI_Win_start's group.
  std::vector<int> busy_targets;            ///< Remote targets that may have accesses under way.
  std::uint32_t accesses = 0;               ///< Numbers the tags of the accesses' messages.
  std::string remote_error;                 ///< A target's error, for the next synchronisation.

  // These members are the target's.
  std::optional<std::vector<int>> posted;  ///< The ranks of MPI_Win_post's group.
  bool post_abandoned = false;  ///< An exception left that epoch without waiting for its origins.
  std::size_t accesses_being_served = 0;  ///< Accesses that outlast their first packet.
  std::deque<lock_request> lock_queue;
  attached_regions regions;
  std::unordered_map<int, std::array<std::shared_ptr<const type_state>, type_slots>> origin_types;

  // These members own the window's memory and locks.
  std::unique_ptr<shared_range> shared_memory;
  std::size_t parts_offset = 0;  ///< In that range, the locks and holds lie before this.
  std::vector<target_locks> private_locks;
  std::unique_ptr<rdma_window> rdma;  ///< Every rank has this if any has registered its part.

  /// What MPI_Win_get_attr points to.
  struct {
    std::intptr_t size = 0;
    int unit = 1;
  } attribute_values;
};

}  // namespace mpixx::detail
