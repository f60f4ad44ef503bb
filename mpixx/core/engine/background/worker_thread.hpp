// The thread that makes the system calls of nonblocking file accesses. It never holds the lane.
#pragma once

#include <condition_variable>
#include <mutex>
#include <optional>

#include "mpixx/core/base/queue.hpp"
#include "mpixx/core/base/system/thread.hpp"
#include "mpixx/core/transport/link.hpp"
#include "mpixx/detail/callbacks.hpp"

namespace mpixx::detail {

class lane;

/// A task with a part that may block. That part calls no code of the program's.
class blocking_task : public task {
 public:
  /// Runs on the worker thread.
  virtual void block() noexcept = 0;
  /// Runs afterwards, as a scheduled task.
  virtual void resume() noexcept = 0;

 protected:
  ~blocking_task() = default;

 private:
  friend class worker_thread;

  void run() final {
    counted_.reset();
    resume();
  }

  std::optional<moving_data> counted_;
};

/// Tasks run one at a time, and are resumed in the order in which they were submitted.
class worker_thread {
 public:
  explicit worker_thread(lane& served) noexcept : lane_{served} {}

  /// Starts the thread, if it is not running.
  void start();
  /// The lane is held.
  void submit(blocking_task& work) noexcept;
  /// Ends the thread, once it has run all that was submitted. The lane is not held.
  void stop() noexcept;

 private:
  void launch();
  void run() noexcept;

  lane& lane_;
  std::mutex mutex_;  ///< It guards the members below.
  std::condition_variable has_news_;
  queue<task> submitted_;
  bool running_ = false;
  bool stopping_ = false;
  library_thread thread_;
};

}  // namespace mpixx::detail
