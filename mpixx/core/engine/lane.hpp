// A lane: the transports, peers and matching state that one thread owns at a time.
#pragma once

#include <atomic>
#include <cstddef>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "mpixx/core/base/system/thread.hpp"
#include "mpixx/core/engine/background/helper_thread.hpp"
#include "mpixx/core/engine/background/worker_thread.hpp"
#include "mpixx/core/engine/fault_judge.hpp"
#include "mpixx/core/engine/lane_lock.hpp"
#include "mpixx/core/engine/operation.hpp"
#include "mpixx/core/engine/peer_table.hpp"
#include "mpixx/core/engine/progress_loop.hpp"
#include "mpixx/core/engine/protocol/matching.hpp"
#include "mpixx/core/engine/side_lanes.hpp"
#include "mpixx/core/engine/task_queue.hpp"
#include "mpixx/core/engine/transport_set.hpp"
#include "mpixx/core/engine/waiting/sleeping_threads.hpp"
#include "mpixx/core/engine/waiting/stall_watch.hpp"

namespace mpixx::detail {

class other_jobs;
class receive_operation;
class unexpected_message;

/// A lane owns the parts of the engine and the lock that guards them. A process has one main lane,
/// and under MPI_THREAD_MULTIPLE some side lanes. Unless a member says otherwise, its caller holds
/// the lane, with `std::scoped_lock held{lane}`. The lock is not recursive.
class lane {
 public:
  /// Makes the main lane. If `together`, it waits until every process of the job has one.
  lane(job& processes, packet_handler on_call_summary, bool together);
  /// Makes a side lane, whose `number` counts from 1.
  lane(lane& main, std::size_t number);
  lane(const lane&) = delete;
  lane& operator=(const lane&) = delete;
  ~lane();

  /// The process's main lane, once there is one. It is never destroyed.
  static lane* current;

  void lock() noexcept {
    if (side.exists()) [[unlikely]] {
      return side.lock();
    }
    own_lock.lock();
  }
  void unlock() noexcept {
    if (side.exists()) [[unlikely]] {
      return side.unlock();
    }
    if (sleepers.any() || has_backlog()) [[unlikely]] {
      hand_over();
    }
    own_lock.unlock();
    helper.note_release();
  }

  /// Lets several threads call at once, for MPI_THREAD_MULTIPLE. The lane is not held.
  void allow_threads() noexcept {
    own_lock.end_bias();
    threads_allowed_.store(true, std::memory_order_relaxed);
  }
  [[nodiscard]] bool threads_allowed() const noexcept {
    return threads_allowed_.load(std::memory_order_relaxed);
  }

  [[nodiscard]] process_id self() const noexcept { return transports.self(); }
  /// Connects to the process on first use.
  peer& peer_of(process_id other);
  /// Adds to `fault_reviewers` one that is not yet among them.
  void add_fault_reviewer(void (*reviewer)());
  /// Whether a message waits for room in a link, on this lane or on one of its side lanes.
  [[nodiscard]] bool has_backlog() const noexcept {
    return peers.has_backlog() || sides.have_backlog();
  }
  /// Calls `action` with this lane and with each of its side lanes, while that one is held.
  template <class Action>
  void for_each_lane(Action action) {
    action(*this);
    for (const auto& each : sides.all()) {
      const std::scoped_lock held{each->own_lock};
      action(*each);
    }
  }

  /// Does a bounded amount of work and never waits, as a test call must.
  void progress() { side.exists() ? side.progress() : loop.progress(); }
  /// Drives all communication until `done()`, which is asked with the lane held. Other threads may
  /// take the lane meanwhile, and deferred tasks run. `why` is for a report of deadlock.
  template <class Condition>
  void wait_until(Condition done, wait_reason why = {}) {
    backoff waited{why};
    while (!done()) loop.step(waited);
    if (waited.is_routed) [[unlikely]] {
      side.end_routing();
    }
  }
  /// Waits until an operation is done. The operation itself explains the wait in a report.
  template <class Operation>
  void wait_for(const Operation& awaited) {
    wait_until([&] { return awaited.done(); },
               [&](wait_account& account) { awaited.explain(account); });
  }
  /// Waits for a flag that a neighbour sets in shared memory. No packet announces it, so it is
  /// checked once more before sleeping.
  template <class Condition>
  void wait_for_neighbors(Condition& condition) {
    sleepers.add(condition);
    wait_until([&] { return condition.holds(); },
               [&](wait_account& account) { condition.explain(account); });
    sleepers.remove(condition);
  }
  /// Runs a call that blocks on a thread of its own, and drives communication meanwhile. The lane
  /// is not held.
  void serve_during(const std::function<void()>& blocking, thread_role role = thread_role::working,
                    wait_reason why = {});
  /// Schedules a task from a thread that may not take the lane. It neither blocks nor allocates.
  void post(task& work) noexcept;
  /// Makes every waiting thread ask its condition again. The lane is not held.
  void wake_waiters() noexcept;

  /// Reports an error that cannot be thrown to a caller, and aborts. The lane need not be held.
  [[noreturn]] void end_job(const std::exception& problem) noexcept;
  /// Calls `end_job` if a transfer that has no request to report it has failed, other than by a
  /// `process_failure`.
  void end_job_on(const std::exception_ptr& failure) noexcept;

  transport_set transports;
  lane_lock own_lock;  ///< `lock` takes the main lane's instead while this lane is routed there.
  side_lane_state side{*this};
  side_lanes sides;
  sleeping_threads sleepers;
  peer_table peers{*this};
  posted_receives<receive_operation> posted;
  unexpected_messages<unexpected_message> unexpected;
  /// Tells the probes that wait of each message that no receive has matched.
  void (*on_unexpected)(envelope key) noexcept = nullptr;
  std::size_t eager_limit = 0;
  fault_judge* faults = nullptr;  ///< Null until the first failure or revocation.
  /// Where messages are counted. A side lane has counters of its own until it is routed for good.
  instrument_panel* counts = &instruments;
  task_queue tasks;
  progress_loop loop{*this};
  stall_watch stalls{*this};
  std::unique_ptr<other_jobs> others;  ///< Null until this process meets another job.
  /// Each of these is called after every failure and revocation, with the main lane held.
  std::vector<void (*)()> fault_reviewers;
  helper_thread helper{*this};
  worker_thread worker{*this};

 private:
  void install_handlers();
  void hand_over() noexcept;

  std::atomic<bool> threads_allowed_ = false;
};

}  // namespace mpixx::detail
