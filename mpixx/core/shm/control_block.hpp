// The control block: the state that each process shares with the others of its machine.
#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>

#include "mpixx/core/shm/doorbell.hpp"
#include "mpixx/core/shm/ring.hpp"
#include "mpixx/core/shm/wake.hpp"

namespace mpixx::detail {

/// What peers need to know about one lane of a process.
struct lane_control {
  alignas(sharing_distance) std::atomic<bool> needs_sweep;  ///< A parked ring has a packet.
  std::atomic<std::uint64_t> newest_ring;  ///< The top of a stack of rings not yet seen, by offset.
  alignas(sharing_distance) std::atomic<bool> inside_mpi;
};

struct control_block {
  alignas(sharing_distance) listeners asleep;
  std::array<doorbell, 2> bells;  ///< There is one for each `listener`.
  /// In another PID namespace this number may name any process. The right one has the complement of
  /// the random `signature` at `proof_address`, in memory that no other process shares or inherits.
  std::int32_t pid;
  std::uint64_t proof_address;
  std::uint64_t signature;
  std::atomic<bool> left;  ///< The process has finalized or closed its last session, and may exit.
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
};

}  // namespace mpixx::detail
