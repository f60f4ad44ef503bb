// The loop that drives a lane: it polls the transports, runs tasks, and idles as the policy says.
#pragma once

#include <cstdint>

#include "mpixx/core/engine/waiting/wait_policy.hpp"
#include "mpixx/core/transport/link.hpp"

namespace mpixx::detail {

class lane;

class progress_loop {
 public:
  explicit progress_loop(lane& driven) noexcept;

  /// Moves packets both ways, runs no task, and says whether any packet moved.
  bool exchange(bool on_all_sides = false) noexcept;
  /// Calls `exchange`, unless this thread is handling a packet already.
  bool take_arrivals() noexcept { return !exchanging_ && exchange(); }
  /// Moves packets and runs tasks, and says whether anything happened.
  bool poll();

  /// One turn of a wait: a poll and, if nothing happened, a spin, a yield or a sleep.
  void step(backoff& waited);
  /// The main lane's part of a test call.
  void progress();

  /// Arranges a wake-up for the next event on any lane. False means that there is work already.
  bool prepare_to_sleep(listener who, wake_sources& sources);
  /// Wakes the helper threads of the peers that any lane waits for.
  void wake_awaited_peers();

  wait_policy policy;

 private:
  void idle(backoff& waited);
  void yield() noexcept;
  void sleep(backoff& waited) noexcept;

  lane& lane_;
  bool exchanging_ = false;
  std::uint16_t fruitful_polls_ = 0;
  std::uint32_t fruitless_tests_ = 0;
};

}  // namespace mpixx::detail
