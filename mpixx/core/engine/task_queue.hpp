// Work that is put off until a lane's next poll.
#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <optional>
#include <utility>
#include <vector>

#include "mpixx/core/base/queue.hpp"
#include "mpixx/core/engine/waiting/shared_condition.hpp"
#include "mpixx/detail/callbacks.hpp"

namespace mpixx::detail {

/// Any thread may add to this list, without a lock. Its operations are sequentially consistent, so
/// a thread that adds a task and then looks for a taker cannot miss one that does the reverse.
class task_inbox {
 public:
  [[nodiscard]] bool empty() const noexcept { return newest_ == nullptr; }

  void add(task& work) noexcept {
    work.next = newest_;
    while (!newest_.compare_exchange_weak(work.next, &work)) {
    }
  }

  /// Appends all tasks to `taken`, oldest first.
  void move_to(queue<task>& taken) noexcept {
    task* oldest = nullptr;
    for (task* each = newest_.exchange(nullptr); each != nullptr;) {
      task* const older = std::exchange(each->next, oldest);
      oldest = std::exchange(each, older);
    }
    while (oldest != nullptr) taken.push(*std::exchange(oldest, oldest->next));
  }

 private:
  std::atomic<task*> newest_ = nullptr;
};

/// A task never throws. The lane is held, unless a member says otherwise.
class task_queue {
 public:
  /// Queues a step of the library's own, which the helper thread may run. The step runs with the
  /// lane held, so it must not wait.
  void schedule(task& work) noexcept { scheduled_.push(work); }
  /// Schedules a task at the first poll that finds `condition` true.
  void schedule_when(shared_condition& condition, task& work) {
    conditional_.push_back({&condition, &work});
  }
  /// Schedules a task at the first poll from a time on. One task at a time may wait so.
  void schedule_at(std::chrono::steady_clock::time_point time, task& work) {
    alarm_.time = time;
    schedule_when(alarm_, work);
  }
  /// Gives the time for which a task waits, if one does.
  [[nodiscard]] std::optional<std::chrono::steady_clock::time_point> alarm() const noexcept {
    const bool is_set = std::ranges::count(conditional_, &alarm_, &conditional::condition) != 0;
    return is_set ? std::optional{alarm_.time} : std::nullopt;
  }
  /// A thread asks this before it sleeps, since no packet announces a condition.
  [[nodiscard]] bool any_condition_holds() const noexcept {
    return std::ranges::any_of(conditional_, &shared_condition::holds, &conditional::condition);
  }
  void explain_conditions(wait_account& account) const {
    for (const conditional& each : conditional_) each.condition->explain(account);
  }
  /// Schedules a task from a thread that cannot take the lane. `lane::post` also wakes a runner.
  void post(task& work) noexcept { posted_.add(work); }
  /// The lane need not be held.
  [[nodiscard]] bool has_posted() const noexcept { return !posted_.empty(); }
  /// Queues a task that calls the program. It runs on a thread of the program, without the lane.
  void defer(task& work) noexcept { deferred_.push(work); }

  /// Runs every scheduled task, and says whether there was any.
  bool run_scheduled() {
    if (has_posted()) [[unlikely]] {
      posted_.move_to(scheduled_);
    }
    if (!conditional_.empty()) [[unlikely]] {
      schedule_ready();
    }
    bool any = false;
    for (; !scheduled_.empty(); any = true) scheduled_.pop().run();
    return any;
  }

  /// Runs every scheduled task and one deferred one, and says whether there was any.
  template <class Lock>
  bool run(Lock& held) {
    const bool any = run_scheduled();
    if (deferred_.empty()) [[likely]] {
      return any;
    }
    run_deferred(held);
    return true;
  }

  /// A thread that leaves deferred tasks behind calls this.
  void report_stalled() const {
    if (on_stalled != nullptr && !deferred_.empty()) on_stalled();
  }

  /// Wakes the program's event loop when tasks are left that no waiting thread may come to run.
  void (*on_stalled)() = nullptr;

 private:
  struct conditional {
    shared_condition* condition;
    task* work;
  };

  struct time_has_come final : shared_condition {
    bool holds() noexcept override { return std::chrono::steady_clock::now() >= time; }
    void explain(wait_account& /*account*/) const override {}
    std::chrono::steady_clock::time_point time;
  };

  [[gnu::noinline]] void schedule_ready() noexcept {
    std::erase_if(conditional_, [this](const conditional& each) {
      const bool is_ready = each.condition->holds();
      if (is_ready) schedule(*each.work);
      return is_ready;
    });
  }

  template <class Lock>
  [[gnu::noinline]] void run_deferred(Lock& held) noexcept {
    task& work = deferred_.pop();
    held.unlock();
    work.run();
    held.lock();
    report_stalled();  // This thread's wait may end before it runs the rest.
  }

  queue<task> scheduled_;
  queue<task> deferred_;
  task_inbox posted_;
  std::vector<conditional> conditional_;
  time_has_come alarm_;
};

}  // namespace mpixx::detail
