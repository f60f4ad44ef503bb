// The coroutine type of a collective algorithm.
#pragma once

#include <coroutine>
#include <exception>
#include <utility>

#include "mpixx/detail/recycler.hpp"

namespace mpixx::detail::collective {

/// It runs from the moment it is called until its port makes it wait. Another algorithm may
/// `co_await` it. Buffers are passed by value, because the caller's may be gone by then.
class [[nodiscard]] steps {
 public:
  struct promise_type : recycled {
    steps get_return_object() noexcept { return steps{handle::from_promise(*this)}; }
    static std::suspend_never initial_suspend() noexcept { return {}; }
    static auto final_suspend() noexcept { return resume_caller{}; }
    static void return_void() noexcept {}
    void unhandled_exception() noexcept { failure = std::current_exception(); }

    std::coroutine_handle<> caller;
    std::exception_ptr failure;
  };

  /// An algorithm with nothing left to do.
  steps() = default;
  steps(steps&& other) noexcept : frame_{std::exchange(other.frame_, {})} {}
  steps& operator=(steps&& other) noexcept {
    std::swap(frame_, other.frame_);
    return *this;
  }
  ~steps() {
    if (frame_) frame_.destroy();
  }

  [[nodiscard]] bool done() const noexcept { return !frame_ || frame_.done(); }

  [[nodiscard]] bool await_ready() const noexcept { return done(); }
  void await_suspend(std::coroutine_handle<> caller) noexcept { frame_.promise().caller = caller; }
  /// Throws the exception that ended it, if one did.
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

  explicit steps(handle frame) noexcept : frame_{frame} {}

  handle frame_;
};

}  // namespace mpixx::detail::collective
