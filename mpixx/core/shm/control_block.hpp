// The control block: the state that each process shares with the others of its machine.
#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>

#include "mpixx/core/base/system/fence.hpp"
#include "mpixx/core/shm/doorbell.hpp"
#include "mpixx/core/shm/link/direct_copy.hpp"
#include "mpixx/core/shm/link/inbox.hpp"
#include "mpixx/core/shm/wake.hpp"

namespace mpixx::detail {

/// What peers need to know about one lane of a process.
struct lane_control {
  inbox_control inbox;
  alignas(sharing_distance) std::atomic<bool> needs_sweep;  ///< A parked ring has a packet.
  std::atomic<std::uint64_t> inbox_offset;  ///< The inbox's cells lie here in the arena, once made.
  std::atomic<int> ring_pairs;
  alignas(sharing_distance) std::atomic<bool> inside_mpi;
  /// While the lane may hold an unpublished cell of an inbox, this is its reader's rank, plus one.
  std::atomic<int> writes_to;
};

struct control_block {
  alignas(sharing_distance) listeners asleep;
  std::array<doorbell, 2> bells;  ///< There is one for each `listener`.
  process_identity identity;
  std::atomic<bool> left;  ///< The process has finalized or closed its last session, and may exit.
  std::atomic<bool> has_died;  ///< The first neighbour to learn of that sets this, and `left`.
  /// The process has taken back a window's memory without waiting for the other ranks.
  std::atomic<bool> has_withdrawn_window;
  std::uint16_t first_processor;  ///< The lowest one that the process could run on when it started.
  /// In the machine's first rank, the offset of the collectives' tables once they are allocated.
  std::atomic<std::uint64_t> collective_tables;

  std::array<lane_control, most_lanes> lanes;
  alignas(sharing_distance) std::atomic<bool> helper_idle;
  // On an oversubscribed machine, these say where and when the process last yielded. Both are
  // relaxed.
  alignas(sharing_distance) std::atomic<unsigned> core;
  std::atomic<std::chrono::steady_clock::time_point> yielded_at;

  doorbell& bell(listener who) noexcept { return bells[static_cast<std::size_t>(who)]; }
  void wake() noexcept {
    asleep.wake([&](listener who) { bell(who).ring(); });
  }
  /// Wakes the helper thread for work on a lane, if the process is busy outside MPI.
  void wake_helper(std::size_t lane) noexcept {
    const auto is_inside = [&](std::size_t each) {
      return lanes[each].inside_mpi.load(std::memory_order_relaxed);
    };
    // The exchange pairs with the store in `shared_memory::helper_goes_idle`.
    if (!is_inside(0) && !is_inside(lane) && helper_idle.load(std::memory_order_relaxed) &&
        helper_idle.exchange(false, std::memory_order_acquire)) {
      bell(listener::helper).ring();
    }
  }
  /// Wakes whichever thread would send a lane's backlog. The caller has just cleared the
  /// writer's request for room, with a sequentially consistent operation.
  void wake_for_room(std::size_t lane) noexcept {
    fence_after_atomic();
    if (asleep.anyone_listening()) wake();
    wake_helper(lane);
  }
};

}  // namespace mpixx::detail
