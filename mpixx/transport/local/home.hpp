// What each process of a machine shows the others.
#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>

#include "mpixx/transport/local/ring.hpp"
#include "mpixx/transport/local/unix_socket.hpp"
#include "mpixx/transport/local/wake.hpp"

namespace mpixx::detail {

struct lane_door {
  alignas(sharing_distance) std::atomic<bool> knocked;  ///< A parked ring has a packet.
  std::atomic<std::uint64_t> newest_ring;  ///< The top of a stack of rings not yet seen, by offset.
  alignas(sharing_distance) std::atomic<bool> inside_mpi;
};

struct home {
  alignas(sharing_distance) listeners asleep;
  std::array<socket_name, 2> bells;  ///< By `listener`.
  std::int32_t pid;
  /// Where the process has mapped `signature`, which proves that `pid` is it and can be read.
  std::uint64_t signature_address;
  std::uint64_t signature;
  std::atomic<bool> left;  ///< It has finalized, and will write to no ring again.

  std::array<lane_door, most_lanes> doors;
  alignas(sharing_distance) std::atomic<bool> helper_idle;
  /// With more ranks than cores: where and when it last yielded. Both are hints, and relaxed.
  alignas(sharing_distance) std::atomic<unsigned> core;
  std::atomic<std::chrono::steady_clock::time_point> yielded_at;

  [[nodiscard]] const socket_name& bell(listener who) const noexcept {
    return bells[static_cast<std::size_t>(who)];
  }
  void wake(const doorbell& callers) noexcept {
    asleep.wake([&](listener who) { callers.ring(bell(who)); });
  }
};

}  // namespace mpixx::detail
