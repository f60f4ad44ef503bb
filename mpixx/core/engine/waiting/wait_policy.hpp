// Decides what a waiting thread does while nothing arrives: it spins, yields or sleeps.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <utility>

#include "mpixx/core/engine/waiting/wait_account.hpp"

namespace mpixx::detail {

/// The state of one wait. Setting `idle_polls` to 0 says that something has happened.
struct backoff {
  wait_reason why;
  std::uint32_t idle_polls = 0;
  bool begun = false;
  bool yielding = false;
  bool is_routed = false;  ///< It began on a side lane, and goes on in the main lane.
  std::chrono::steady_clock::time_point idle_since{};
  std::chrono::steady_clock::duration next_peer_wake{};
  std::chrono::steady_clock::duration next_yield{};
  std::chrono::microseconds next_sleep{};
};

/// It makes no system call and reads no clock, so that a test can give it any times.
class wait_policy {
 public:
  using clock = std::chrono::steady_clock;
  using microseconds = std::chrono::microseconds;

  enum class action : std::uint8_t { spin, yield, sleep };
  struct decision {
    action next;
    bool wake_peers;  ///< The awaited peers seem to be outside MPI, and need their helper threads.
  };

  /// On a machine with more ranks than cores, a waiter yields at once.
  explicit wait_policy(bool oversubscribed) noexcept : oversubscribed_{oversubscribed} {}

  /// Counts a poll that found nothing, and says whether to read the clock and call `decide`.
  bool count_idle_poll(backoff& waited) const noexcept {
    if (waited.idle_polls++ == 0) waited.yielding = oversubscribed_;
    return waited.yielding || waited.idle_polls % polls_between_clock_reads == 0;
  }

  decision decide(backoff& waited, clock::time_point now) const noexcept {
    if (waited.idle_polls == (oversubscribed_ ? 1 : polls_between_clock_reads)) {
      waited.idle_since = now;
      waited.next_peer_wake = time_before_peer_wake;
      waited.next_yield = {};
      waited.next_sleep = first_sleep;
    }
    const clock::duration elapsed = now - waited.idle_since;
    const bool wake_peers = elapsed >= waited.next_peer_wake;
    if (wake_peers) waited.next_peer_wake = 2 * elapsed;
    waited.yielding |= elapsed >= time_before_yield;
    const microseconds limit =
        oversubscribed_ ? std::min(spin_time, longest_crowded_spin) : spin_time;
    if (elapsed >= limit || (waited.yielding && now < no_yields_until_)) {
      return {action::sleep, wake_peers};
    }
    if (!waited.yielding || elapsed < waited.next_yield) return {action::spin, wake_peers};
    if (!oversubscribed_) waited.next_yield = elapsed + time_before_yield;
    return {action::yield, wake_peers};
  }

  /// Whether to pause between polls. A pause frees the core for its other hardware thread, but it
  /// lasts a good part of a message's trip, so a prompt answer is awaited without.
  static bool should_pause(const backoff& waited) noexcept {
    return waited.idle_polls > polls_before_pausing;
  }

  /// The time limit of the next sleep. The limits grow; shm/wake.hpp says why sleeps have one.
  static microseconds take_sleep_limit(backoff& waited) noexcept {
    return std::exchange(waited.next_sleep, std::min(4 * waited.next_sleep, longest_sleep));
  }

  /// A yield that lasts a whole time slice gave the core to something that computes, and each
  /// further one would lose as much. A sleeper gets its core back when it is woken, so for a while
  /// waiters sleep in place of yielding. That while starts short, and grows if it did not help.
  void note_yield(clock::time_point began, clock::time_point ended) noexcept {
    if (ended - began < whole_time_slice) return;
    const bool again = began < no_yields_until_ + whole_time_slice;
    pause_in_yields_ = again ? std::min(2 * pause_in_yields_, longest_pause) : shortest_pause;
    no_yields_until_ = ended + pause_in_yields_;
  }

  microseconds spin_time{};  ///< MPIXX_SPIN_MICROSECONDS.

 private:
  static constexpr std::uint32_t polls_between_clock_reads = 32;
  static constexpr std::uint32_t polls_before_pausing = 256;
  /// A peer that is in an MPI call answers sooner than this.
  static constexpr microseconds time_before_peer_wake{5};
  /// The awaited process or thread may be waiting for this very core, so it is offered this often.
  static constexpr microseconds time_before_yield{30};
  static constexpr microseconds longest_crowded_spin{1000};
  static constexpr microseconds whole_time_slice{1500};
  static constexpr microseconds shortest_pause{1000};
  static constexpr microseconds longest_pause{128'000};
  static constexpr microseconds first_sleep{2000};
  /// The launcher does not wake a rank when it asks what the rank is doing.
  static constexpr microseconds longest_sleep{200'000};

  bool oversubscribed_;
  clock::time_point no_yields_until_;
  microseconds pause_in_yields_{};
};

}  // namespace mpixx::detail
