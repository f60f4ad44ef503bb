// The state of anything that completes later.
#pragma once

#include <atomic>
#include <cstdint>

#include "mpixx/comm/request.hpp"
#include "mpixx/core/base/memory/recycler.hpp"
#include "mpixx/detail/callbacks.hpp"

namespace mpixx::detail {

class lane;
class wait_account;

class operation : public request_state, public recycled {
 public:
  constexpr explicit operation(lane* engine, std::uint32_t context = 0) noexcept
      : context{context}, engine{engine} {}
  struct already_done {};
  constexpr explicit operation(already_done /*tag*/) noexcept
      : request_state{true}, context{0}, engine{nullptr} {}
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
  /// Gives the error that ends a wait for a pending operation and leaves it pending, if there is
  /// one. The lane is held, and has `faults`.
  [[nodiscard]] virtual std::exception_ptr stall() const noexcept { return nullptr; }

  /// `only_receives` and `is_collective` decide what the destructor of a pending request does.
  [[nodiscard]] virtual bool only_receives() const noexcept { return false; }
  [[nodiscard]] virtual bool is_collective() const noexcept { return false; }

  /// Completes the operation, with the lane held. It may be gone as soon as this is called.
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

  bool persistent = false;
  bool may_stall = false;  ///< Unless this is set, `stall` gives null.
  /// This process's context id of the communicator that errors are reported on, or 0.
  std::uint32_t context;
  lane* engine;
  /// If set, it is told in place of `done` becoming true. Change it only with the lane held.
  completion_handler* handler = nullptr;
  status outcome;
};

/// Stands for every send that was complete as soon as it started, so that they need no state.
extern operation finished_send;

/// Waits until an operation that has no handler is done or stalled.
void wait_for(const operation& awaited);
/// Makes progress on the lane of a pending operation.
void progress_for(const operation& awaited);
/// Makes `handler` the one that is told of an operation's end, unless it has ended. From then on
/// the main lane guards the operation. No lane is held.
bool tell_when_done(operation& awaited, completion_handler& handler) noexcept;

}  // namespace mpixx::detail

namespace mpixx {

inline request::request(std::unique_ptr<detail::operation> operation) noexcept
    : operation_{operation.release()} {}

inline detail::operation* request::release() noexcept {
  return static_cast<detail::operation*>(std::exchange(operation_, nullptr));
}

inline detail::operation* request::state() const noexcept {
  return static_cast<detail::operation*>(operation_);
}

}  // namespace mpixx
