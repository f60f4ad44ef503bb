// The owner of a nonblocking or persistent operation.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <utility>

#include "mpixx/comm/detail/operation.hpp"

namespace mpixx {
namespace detail {

/// Stands for every send that was complete as soon as it started, so that they need no state.
extern operation finished_send;

/// Waits for an operation that has no handler. The caller will then wait for `later` more.
void wait_for(const operation& awaited, std::size_t later = 0);
/// `progress`, on the lane of a pending operation.
void progress_for(const operation& awaited);
/// Makes `handler` the one that is told of an operation's end, unless it has ended. From then on
/// the main lane guards the operation. No lane is held.
bool tell_when_done(operation& awaited, completion_handler& handler) noexcept;
/// Such a send may linger in a link until the program asks after it.
void send_lingering();

}  // namespace detail

/// Moves all communication on a little, and never blocks.
void progress();

class request {
 public:
  /// The null request.
  request() = default;
  /// Takes an operation that has started, or a persistent one.
  explicit request(std::unique_ptr<detail::operation> operation) noexcept
      : operation_{operation.release()} {}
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

  [[nodiscard]] static request finished() noexcept {
    request result;
    result.operation_ = &detail::finished_send;
    return result;
  }

  /// False for the null request, which a request that is not persistent becomes when it finishes.
  explicit operator bool() const noexcept { return operation_ != nullptr; }
  /// Started, and not yet finished by `wait`, `test` or `finish`.
  [[nodiscard]] bool active() const noexcept { return operation_ != nullptr && operation_->active; }
  /// Whether `wait` would return at once. It makes no progress.
  [[nodiscard]] bool ready() const noexcept { return !active() || operation_->done(); }

  /// These three give an empty status for an inactive request. When they throw the operation's
  /// error, the request is finished all the same, and `result` holds the status.
  void finish(status& result) {
    if (operation_ == &detail::finished_send) {
      operation_ = nullptr;
      result = {};
      detail::send_lingering();
    } else {
      finish_operation(result);
    }
  }
  void wait(status& result);
  bool test(status& result);

  status wait() {
    status result;
    wait(result);
    return result;
  }
  std::optional<status> test() {
    status result;
    return test(result) ? std::optional{result} : std::nullopt;
  }

  /// The status of a ready request, which stays as it is.
  void peek(status& result) const;
  /// Starts an inactive persistent request.
  void start();
  void cancel();
  /// Lets the operation run on unobserved, as MPI_Request_free does, and becomes null.
  void detach();

  /// Becomes null, and leaves the operation to the caller.
  detail::operation* release() noexcept { return std::exchange(operation_, nullptr); }
  [[nodiscard]] detail::operation* state() const noexcept { return operation_; }

 private:
  void finish_operation(status& result);
  void abandon() noexcept;

  detail::operation* operation_ = nullptr;
};

/// Waits until an active request is ready, and gives the first such; nothing if none is active.
/// Null pointers count as null requests. No request is finished.
std::optional<std::size_t> wait_until_any(std::span<const request* const> requests);

}  // namespace mpixx
