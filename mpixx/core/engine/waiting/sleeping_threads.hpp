// The threads of the program that sleep in a wait on one lane.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <vector>

#include "mpixx/core/engine/lane_lock.hpp"
#include "mpixx/core/engine/waiting/shared_condition.hpp"
#include "mpixx/core/engine/waiting/sleeper.hpp"

namespace mpixx::detail {

/// One sleeper, the leader, waits for the transports. The others follow: they wait until a thread
/// that has done some work wakes them. The lane is held, except in `interrupt`.
class sleeping_threads {
 public:
  explicit sleeping_threads(doorbell& bell) noexcept : bell_{bell}, sleeper_{bell} {}

  /// How many threads sleep, and have not been woken.
  [[nodiscard]] int count() const noexcept { return count_; }
  [[nodiscard]] bool any() const noexcept { return count_ != 0; }
  [[nodiscard]] bool has_leader() const noexcept { return has_leader_; }

  /// Sleeps until the transports have work or `limit` has passed. True means that another thread
  /// of this process woke it.
  bool lead(lane_lock& held, const wake_sources& sources, std::chrono::microseconds limit);
  /// Sleeps until `wake_all`.
  void follow(lane_lock& held) noexcept;

  void wake_all() noexcept;
  /// Wakes the leader, or keeps the next one from sleeping. Any thread may call this.
  void interrupt() const noexcept;

  /// While a condition is listed, no thread sleeps if it holds.
  void add(shared_condition& condition) { conditions_.push_back(&condition); }
  void remove(shared_condition& condition) noexcept { std::erase(conditions_, &condition); }
  [[nodiscard]] bool any_condition_holds() const noexcept;

  /// Gives back the thread and the descriptors that sleeping on a network needs.
  void release_resources() noexcept {
    if (!has_leader_) sleeper_.release_resources();
  }

 private:
  int count_ = 0;
  bool has_leader_ = false;
  std::atomic<std::uint32_t> wake_count_ = 0;
  doorbell& bell_;
  sleeper sleeper_;
  std::vector<shared_condition*> conditions_;
};

}  // namespace mpixx::detail
