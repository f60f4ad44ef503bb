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

  // The lane guards the rest.
  lock_type lock = lock_type::shared;
  bool unflushed = false;            ///< The target was sent an update since the last flush.
  bool listed = false;               ///< The target is in `window_state::busy_targets`.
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

  std::shared_ptr<comm_state> comm;  ///< A duplicate that only the window uses.
  window_flavor flavor;
  std::vector<target_state> targets;
  info hints;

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
  std::optional<int> posted;    ///< The size of MPI_Win_post's group.
  bool post_abandoned = false;  ///< An exception left that epoch without waiting for its origins.
  int completions = 0;
  std::size_t accesses_being_served = 0;  ///< Accesses that outlast their first packet.
  std::deque<lock_request> lock_queue;
  attached_regions regions;
  std::unordered_map<int, std::array<std::shared_ptr<const type_state>, type_slots>> origin_types;

  // These members own the window's memory and locks.
  std::unique_ptr<shared_range> shared_memory;
  std::vector<target_locks> private_locks;
  std::unique_ptr<rdma_window> rdma;  ///< Every rank has this if any has registered its part.

  /// What MPI_Win_get_attr points to.
  struct {
    std::intptr_t size = 0;
    int unit = 1;
  } attribute_values;
};

}  // namespace mpixx::detail
