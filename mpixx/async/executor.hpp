// The engine as an Asio executor.
#pragma once

#include <asio/execution.hpp>
#include <asio/execution_context.hpp>
#include <memory>
#include <type_traits>
#include <utility>

#include "mpixx/async/detail/event_loop.hpp"

namespace mpixx {

/// The Asio executor that `session::get_executor` gives. Its handlers run in `session::run`,
/// between polls of the transports. Timers and sockets work on it too: Asio waits for them on a
/// thread of its own, which only posts.
class executor {
 public:
  executor() noexcept = default;
  executor(const executor& other) noexcept : executor{other.never_inline_, other.tracked_} {}
  executor(executor&& other) noexcept
      : never_inline_{other.never_inline_}, tracked_{std::exchange(other.tracked_, false)} {}
  executor& operator=(executor other) noexcept {
    never_inline_ = other.never_inline_;
    std::swap(tracked_, other.tracked_);
    return *this;
  }
  ~executor() {
    if (tracked_) detail::event_loop::work_finished();
  }

  /// Runs a function in `session::run`: at once if the caller is there and blocking is allowed, and
  /// else later.
  template <class Function>
  void execute(Function&& function) const {
    if (!never_inline_ && detail::event_loop::running_in_this_thread()) {
      std::decay_t<Function>{std::forward<Function>(function)}();
    } else {
      detail::event_loop::post(
          *new posted<std::decay_t<Function>>{std::forward<Function>(function)});
    }
  }

  /// `query` and `require` give the properties that Asio asks of an executor. Like the engine, the
  /// context is never destroyed.
  static asio::execution_context& query(asio::execution::context_t /*property*/) noexcept {
    static auto& context =
        *new asio::execution_context;  // NOLINT(bugprone-unhandled-exception-at-new)
    return context;
  }
  [[nodiscard]] asio::execution::blocking_t query(
      asio::execution::blocking_t property) const noexcept {
    return never_inline_ ? decltype(property){property.never} : property.possibly;
  }
  [[nodiscard]] asio::execution::outstanding_work_t query(
      asio::execution::outstanding_work_t property) const noexcept {
    return tracked_ ? decltype(property){property.tracked} : property.untracked;
  }

  [[nodiscard]] executor require(asio::execution::blocking_t::never_t /*property*/) const noexcept {
    return {true, tracked_};
  }
  [[nodiscard]] executor require(
      asio::execution::blocking_t::possibly_t /*property*/) const noexcept {
    return {false, tracked_};
  }
  [[nodiscard]] executor require(
      asio::execution::outstanding_work_t::tracked_t /*property*/) const noexcept {
    return {never_inline_, true};
  }
  [[nodiscard]] executor require(
      asio::execution::outstanding_work_t::untracked_t /*property*/) const noexcept {
    return {never_inline_, false};
  }

  friend bool operator==(const executor& left, const executor& right) noexcept {
    return left.never_inline_ == right.never_inline_;
  }

 private:
  template <class Function>
  class posted final : public detail::task, public detail::library_allocated {
   public:
    explicit posted(Function function) : function_{std::move(function)} {}

    void run() override {
      const std::unique_ptr<posted> self{this};
      std::move(function_)();
    }

   private:
    Function function_;
  };

  executor(bool never_inline, bool tracked) noexcept
      : never_inline_{never_inline}, tracked_{tracked} {
    if (tracked_) detail::event_loop::work_started();
  }

  bool never_inline_ = false;
  bool tracked_ = false;
};

}  // namespace mpixx
