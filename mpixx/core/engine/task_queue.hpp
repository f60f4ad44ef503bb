// Work that a lane keeps for a thread of the program, because the helper thread must not run it.
#pragma once

#include "mpixx/core/base/queue.hpp"
#include "mpixx/detail/callbacks.hpp"

namespace mpixx::detail {

class task_queue {
 public:
  /// Queues a task that runs with the lane held. It must not wait or throw.
  void schedule(task& work) noexcept { scheduled_.push(work); }
  /// Queues a task that runs without the lane, so that it may call MPI or block on a file. It must
  /// not throw.
  void defer(task& work) noexcept { deferred_.push(work); }

  /// Runs every scheduled task and one deferred one, and says whether there was any.
  template <class Lock>
  bool run(Lock& held) {
    bool any = false;
    for (; !scheduled_.empty(); any = true) scheduled_.pop().run();
    if (deferred_.empty()) [[likely]] {
      return any;
    }
    run_deferred(held);
    return true;
  }

  /// The helper thread calls this in place of `run`.
  void report_stalled() const {
    if (on_stalled != nullptr && !scheduled_.empty()) on_stalled->run();
  }

  /// Wakes the program's event loop when tasks are left that no waiting thread may come to run.
  task* on_stalled = nullptr;

 private:
  template <class Lock>
  [[gnu::noinline]] void run_deferred(Lock& held) noexcept {
    task& work = deferred_.pop();
    held.unlock();
    work.run();
    held.lock();
    // This thread's wait may end before it runs the rest.
    if (on_stalled != nullptr && !(scheduled_.empty() && deferred_.empty())) on_stalled->run();
  }

  queue<task> scheduled_;
  queue<task> deferred_;
};

}  // namespace mpixx::detail
