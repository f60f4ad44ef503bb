// The thread that takes over a lane while the program computes. It runs no code of the program's.
#pragma once

#include <atomic>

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
  /// Ends the thread, and keeps a backlog from starting another. The lane is not held.
  void stop() noexcept;
  /// Says that the program may be ending its threads. The lane need not be held.
  void expect_exit() noexcept {
    exit_expected_ = true;
    wake();
  }
  /// Undoes `stop` and `expect_exit`.
  void resume();

  /// Makes the thread poll now, if the lane is free. The lane need not be held.
  void wake() const noexcept;
  /// Makes the thread poll until the outboxes are empty.
  void take_backlog();
  /// Says that a large receive has started and that its caller may go and compute. The thread then
  /// polls now and then, until no such receive has started for a while.
  void expect_transfer() noexcept;
  /// While there are watchers, the thread takes every packet that the program's threads leave.
  /// `wake` must follow, once the lane is released.
  void add_watcher() {
    start();
    watchers_.fetch_add(1, std::memory_order_relaxed);
  }
  void remove_watcher() noexcept { watchers_.fetch_sub(1, std::memory_order_relaxed); }

 private:
  void launch();
  void run() noexcept;
  bool serve(wake_sources& sources, bool watching);
  [[nodiscard]] bool has_transfer_pending() const;

  lane& lane_;
  bool started_ = false;
  bool stopped_ = false;
  std::atomic<bool> stopping_ = false;
  std::atomic<bool> exit_expected_ = false;
  std::atomic<bool> has_backlog_ = false;
  std::atomic<int> watchers_ = 0;
  std::atomic<int> polls_left_ = 0;  ///< Of those that `expect_transfer` asked for.
  library_thread thread_;
};

}  // namespace mpixx::detail
