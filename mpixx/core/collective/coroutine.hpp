// The coroutine type of a collective algorithm.
#pragma once

#include <coroutine>
#include <exception>
#include <utility>

#include "mpixx/core/base/memory/recycler.hpp"

namespace mpixx::detail::collective {

/// A coroutine runs from its call until it has to wait for a round, and another may `co_await` it.
/// Buffers are passed to it by value, because the caller's copies may be gone when it resumes.
class [[nodiscard]] coroutine {
 public:
  struct promise_type : recycled {
    coroutine get_return_object() noexcept { return coroutine{handle::from_promise(*this)}; }
    static std::suspend_never initial_suspend() noexcept { return {}; }
    static auto final_suspend() noexcept { return resume_caller{}; }
    static void return_void() noexcept {}
    void unhandled_exception() noexcept { failure = std::current_exception(); }

    std::coroutine_handle<> caller;
    std::exception_ptr failure;
  };

  /// Makes a coroutine that has already finished.
  coroutine() = default;
  coroutine(coroutine&& other) noexcept : frame_{std::exchange(other.frame_, {})} {}
  coroutine& operator=(coroutine&& other) noexcept {
    std::swap(frame_, other.frame_);
    return *this;
  }
  ~coroutine() {
    if (frame_) frame_.destroy();
  }

  [[nodiscard]] bool done() const noexcept { return !frame_ || frame_.done(); }

  [[nodiscard]] bool await_ready() const noexcept { return done(); }
  void await_suspend(std::coroutine_handle<> caller) noexcept { frame_.promise().caller = caller; }
  /// Rethrows the exception that ended the coroutine, if any.
  void await_resume() const {
    if (frame_ && frame_.promise().failure) std::rethrow_exception(frame_.promise().failure);
  }

 private:
  using handle = std::coroutine_handle<promise_type>;

  struct resume_caller : std::suspend_always {
    static std::coroutine_handle<> await_suspend(handle finished) noexcept {
      const std::coroutine_handle<> caller = finished.promise().caller;
      return caller ? caller : std::noop_coroutine();
    }
  };

  explicit coroutine(handle frame) noexcept : frame_{frame} {}

  handle frame_;
};

}  // namespace mpixx::detail::collective
