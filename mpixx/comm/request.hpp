// The owner of a nonblocking or persistent operation.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <utility>

#include "mpixx/comm/detail/request_state.hpp"
#include "mpixx/comm/status.hpp"

namespace mpixx {

/// Advances all pending communication a little, and never blocks.
void progress();

/// Owns a nonblocking or persistent operation. It can be moved, but not copied.
class request {
 public:
  /// Makes the null request.
  request() = default;
  request(request&& other) noexcept : operation_{std::exchange(other.operation_, nullptr)} {}
  request& operator=(request&& other) noexcept {
    std::swap(operation_, other.operation_);
    return *this;
  }
  /// A pending operation must not outlive its buffer: this cancels a receive and waits for
  /// anything else. While an exception unwinds, it cancels a send too. A collective, whose peers
  /// may never come, then runs on unobserved, or if it borrows memory, gets a limited time.
  ~request() {
    if (operation_ != nullptr) abandon();
  }

  /// Is false for the null request. A request that is not persistent becomes null when it finishes.
  explicit operator bool() const noexcept { return operation_ != nullptr; }
  /// Whether the operation has started, and `wait`, `test` or `finish` has not yet finished it.
  [[nodiscard]] bool active() const noexcept { return operation_ != nullptr && operation_->active; }
  /// Whether `wait` would return at once. It makes no progress.
  [[nodiscard]] bool ready() const noexcept { return !active() || operation_->done(); }

  /// Whether a failure that has not been acknowledged concerns a pending wildcard receive of the C
  /// bindings. `wait`, `test` and `finish` then throw, and leave the request active.
  [[nodiscard]] bool is_stalled() const noexcept;

  /// Finishes a request that is ready. Like `wait` and `test`, it gives an empty status for an
  /// inactive request. When one of them throws the operation's error, the request is finished all
  /// the same, and `result` holds the status.
  void finish(status& result) {
    if (operation_ == &detail::finished_send_state) {
      operation_ = nullptr;
      result = {};
      detail::send_batched();
    } else {
      finish_operation(result);
    }
  }
  /// Waits until the request is ready, and finishes it.
  void wait(status& result);
  /// Makes progress once, and finishes the request if it is then ready.
  bool test(status& result);

  /// Waits, finishes the request, and returns its status.
  status wait() {
    status result;
    wait(result);
    return result;
  }
  /// Makes progress once. If the request is then ready, this finishes it and returns its status.
  std::optional<status> test() {
    status result;
    return test(result) ? std::optional{result} : std::nullopt;
  }

  /// Gives the status of a ready request, and does not finish it.
  void peek(status& result) const;
  /// Starts an inactive persistent request.
  void start();
  /// Tries to withdraw the operation. It must still be finished, and its status says whether it was
  /// cancelled.
  void cancel();
  /// Lets the operation run on unobserved, as MPI_Request_free does, and becomes null.
  void detach();

  // The members below serve the library, which alone defines and calls the inline ones.

  /// Takes an operation that has started, or a persistent one.
  inline explicit request(std::unique_ptr<detail::operation> operation) noexcept;
  /// Gives the request of a send that was complete as soon as it started.
  [[nodiscard]] static request finished() noexcept {
    request result;
    result.operation_ = &detail::finished_send_state;
    return result;
  }
  /// Makes the request null, and leaves the operation to the caller.
  inline detail::operation* release() noexcept;
  [[nodiscard]] inline detail::operation* state() const noexcept;

 private:
  void finish_operation(status& result);
  void abandon() noexcept;

  detail::request_state* operation_ = nullptr;
};

/// Waits until an active request is ready, and gives the first such; nothing if none is active.
/// Null pointers count as null requests. No request is finished.
std::optional<std::size_t> wait_until_any(std::span<const request* const> requests);

}  // namespace mpixx
