// Tells an executor when a request is ready: the half of an asynchronous call that needs no Asio.
//
// The engine's own loop drives the lane, so there it is enough to listen. Any other executor knows
// nothing of the lane. On it, the call polls for a short while, and then parks: the helper thread
// takes the packets, and wakes the call when it completes or when its algorithm has a step to run.
#pragma once

#include <chrono>
#include <exception>

#include "mpixx/comm/request.hpp"
#include "mpixx/detail/callbacks.hpp"

namespace mpixx::detail {

class lane;
class wait_account;

class awaiting : public task, public library_allocated, completion_handler {
 public:
  awaiting(const awaiting&) = delete;
  awaiting& operator=(const awaiting&) = delete;
  virtual ~awaiting() = default;

  /// Deletes the calls that are parked for an execution context that is ending.
  static void abandon_parked(const void* context) noexcept;
  /// The helper thread calls this when it holds the lane and has nothing to do. If only a parked
  /// call can wake the program, this takes the program's place in the search for a deadlock.
  /// It says whether any call is parked.
  static bool review_parked(lane& engine) noexcept;
  /// Names the last error of a call, which a coroutine may have dropped, in a report of deadlock.
  static void explain_last_failure(wait_account& account);

 protected:
  awaiting() = default;

  static void note_failure(const std::exception_ptr& failure) noexcept;
  /// Ends the job on an error whose handler is `asio::detached`.
  static void end_job_on(const std::exception_ptr& failure) noexcept;

  /// Posts this task to the engine's loop once the request is ready.
  void await_in_loop(const request& awaited) noexcept;

  /// Prepares the lane for the threads of another executor. It must precede any use of one.
  static void expect_other_threads() noexcept;
  /// Polls for a few microseconds, and says whether the request is ready.
  bool poll(const request& awaited);
  /// Whether to poll again, once the executor's other handlers have had their turn.
  [[nodiscard]] bool worth_polling() const noexcept;
  /// Arranges one call of `wake`, which may come before this returns.
  void park(const request& awaited, const void* context);
  /// Handles a call that is cancelled and cannot be withdrawn. If the call could run on unobserved,
  /// it polls from now on, for a limited time.
  void begin_to_abandon(const request& awaited);
  /// Whether the time that `begin_to_abandon` allowed is over.
  [[nodiscard]] bool is_abandoned() const noexcept { return clock::now() >= abandoned_at_; }

 private:
  using clock = std::chrono::steady_clock;
  class parked_list;

  /// Posts to the executor, and does nothing else: the lane is held, maybe by the helper thread.
  virtual void wake() noexcept = 0;

  void completed(operation& finished) noexcept final;
  void unpark() noexcept;

  clock::time_point polling_ends_{};
  clock::time_point abandoned_at_ = clock::time_point::max();
  operation* parked_on_ = nullptr;
  const void* context_ = nullptr;
  awaiting* earlier_ = nullptr;
  awaiting* later_ = nullptr;
};

}  // namespace mpixx::detail
