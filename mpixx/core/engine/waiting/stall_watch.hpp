// What the engine tells the search for a deadlock.
#pragma once

#include <atomic>
#include <chrono>
#include <optional>

#include "mpixx/core/engine/waiting/wait_account.hpp"

namespace mpixx::detail {

class lane;

class stall_watch {
 public:
  using time_point = std::chrono::steady_clock::time_point;

  explicit stall_watch(lane& watched) noexcept : lane_{watched} {}

  /// Shows the observer a thread that has been idle since `since`, if a look is due. True asks the
  /// thread to poll once more and to call again.
  bool show_idle_thread(time_point since, time_point now, const wait_reason* why) noexcept {
    return now >= next_look_ && look(since, now, why);
  }

  /// Says that another thread of the program may end a wait. The lane need not be held.
  void expect_threads() noexcept { threads_expected_ = true; }
  /// The process's packet counts if only a packet can end its waits, and otherwise nothing.
  [[nodiscard]] std::optional<traffic_summary> standstill() const;
  void explain_awaited_peers(wait_account& account) const;

  wait_observer* observer = nullptr;

 private:
  bool look(time_point since, time_point now, const wait_reason* why) noexcept;

  lane& lane_;
  time_point next_look_;
  std::atomic<bool> threads_expected_ = false;
};

}  // namespace mpixx::detail
