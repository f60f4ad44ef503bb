// The thread that takes over a lane while the program computes. It runs no code of the program's.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>

#include "mpixx/core/base/system/thread.hpp"

namespace mpixx::detail {

class lane;
struct wake_sources;

/// Only the main lane's is ever started. The lane is held, unless a member says otherwise.
class helper_thread {
 public:
  explicit helper_thread(lane& served) noexcept : lane_{served} {}

  /// Starts the thread, if it is not running. It then serves the peers that wait for this process.
  void start() {
    if (!started_) [[unlikely]] {
      launch();
    }
  }
  /// Starts the thread for work that can also wait for an MPI call, unless the system refuses.
  void try_to_start() noexcept {
    if (!started_) [[unlikely]] {
      try_to_launch();
    }
  }
  /// Ends the thread, and keeps a backlog from starting another. The lane is not held.
  void stop() noexcept;
  /// Undoes `stop`.
  void resume();

  /// Makes the thread poll now, if the lane is free. The lane need not be held.
  void wake() const noexcept;
  /// Makes the thread look at the lane soon, and once more later. The lane need not be held.
  void expect_work() noexcept;
  /// Makes the thread poll until the outboxes are empty.
  void take_backlog();
  /// A watcher is an operation that needs packets while its caller may compute. While there is
  /// one, the thread takes every packet that the program's threads leave.
  void add_watcher() noexcept;
  void remove_watcher() noexcept;

  /// A thread of the program calls this after it has released the lane.
  void note_release() noexcept {
    // The helper lets a whole nap pass before it relies on this load, which so needs no fence.
    std::atomic_signal_fence(std::memory_order_seq_cst);
    if (on_release_.load(std::memory_order_relaxed) != notice::none) [[unlikely]] {
      give_notice();
    }
  }

 private:
  using clock = std::chrono::steady_clock;
  /// What the next release of the lane does. It resets this to `none`, by which the helper sees it.
  enum class notice : std::uint8_t { none, silent, ring };

  void launch();
  void try_to_launch() noexcept;
  void give_notice() noexcept;
  void count_watchers(int change) noexcept;
  void run() noexcept;
  bool serve(wake_sources& sources, bool watching);
  bool prepare_to_listen(wake_sources& sources, bool watching);
  std::chrono::microseconds time_to_next_look(bool watching, bool had_lane) noexcept;
  bool is_last_thread(wake_sources& sources) const noexcept;

  lane& lane_;
  bool started_ = false;
  bool stopped_ = false;
  // These atomics publish no other data, which the lane and the doorbell do. So all are relaxed.
  std::atomic<bool> stopping_ = false;
  std::atomic<notice> on_release_ = notice::none;
  std::atomic<int> watchers_ = 0;
  std::atomic<int> looks_left_ = 0;  ///< Of those that `expect_work` asked for.
  library_thread thread_;

  // Only the thread itself uses these.
  bool saw_side_lane_in_use_ = false;
  std::chrono::microseconds nap_{};
  clock::time_point nap_ends_{};
  std::chrono::microseconds next_peer_wake_{};
};

}  // namespace mpixx::detail
