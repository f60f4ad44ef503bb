// The state of anything that completes later, and what is told when it does.
#pragma once

#include <atomic>
#include <cstdint>

#include "mpixx/comm/status.hpp"
#include "mpixx/detail/recycler.hpp"

namespace mpixx::detail {

class lane;
class operation;
class wait_account;

class completion_handler {
 public:
  /// Runs with the lane held, maybe on the helper thread and inside a transport's poll. So it only
  /// counts, frees (the operation too) or queues a `task`.
  virtual void completed(operation& finished) noexcept = 0;

 protected:
  ~completion_handler() = default;
};

/// Work that a lane queues for a thread of the program.
class task {
 public:
  virtual void run() = 0;

  task* next = nullptr;

 protected:
  ~task() = default;
};

class operation : public recycled {
 public:
  constexpr explicit operation(lane* home, std::uint32_t context = 0) noexcept
      : home{home}, context{context} {}
  struct already_done {};
  constexpr explicit operation(already_done /*tag*/) noexcept
      : home{nullptr}, context{0}, done_{true} {}
  operation(const operation&) = delete;
  operation& operator=(const operation&) = delete;
  virtual ~operation() = default;

  /// Starts, or starts again, with the lane held.
  virtual void start() {}
  /// Tries to end early; `outcome.cancelled` will say whether it did. The lane is not held.
  virtual void cancel() {}
  /// Throws the error of a completed operation, if it has one. The lane is not held.
  virtual void check() {}
  /// The last call before a request deletes the operation; may throw. The lane is not held.
  virtual void retire() {}
  /// Says what a pending operation waits for, if it knows. The lane is held.
  virtual void explain(wait_account& /*account*/) const {}
  /// These decide what the destructor of a pending request does.
  [[nodiscard]] virtual bool only_receives() const noexcept { return false; }
  [[nodiscard]] virtual bool is_collective() const noexcept { return false; }

  /// Acquires what `complete` released, so the data may then be used without the lane.
  [[nodiscard]] bool done() const noexcept { return done_.load(std::memory_order_acquire); }

  /// With the lane held. The operation may be gone as soon as this is called.
  void complete() noexcept {
    if (handler != nullptr) {
      handler->completed(*this);
    } else {
      done_.store(true, std::memory_order_release);
    }
  }

  void rearm() noexcept {
    done_.store(false, std::memory_order_relaxed);
    outcome = {};
  }

  lane* home;
  /// If set, it is told in place of `done` becoming true. Change it only with the lane held.
  completion_handler* handler = nullptr;
  status outcome;
  /// This process's context id of the communicator that errors are reported on, or 0.
  std::uint32_t context;
  bool persistent = false;
  bool active = true;  ///< False for a persistent operation between its runs.

 private:
  std::atomic<bool> done_ = false;
};

}  // namespace mpixx::detail
