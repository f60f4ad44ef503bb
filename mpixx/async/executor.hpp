// The engine as an Asio executor.
#pragma once

#include <concepts>
#include <memory>
#include <type_traits>
#include <utility>

#include "mpixx/async/detail/event_loop.hpp"
#include "mpixx/async/detail/libraries.hpp"

namespace mpixx {

/// The executor that `session::get_executor` gives, for standalone Asio and for Boost's. Its
/// handlers run in `session::run`, between polls of the transports. Timers and sockets work on it
/// too: Asio waits for them on a thread of its own, which only posts.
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
  template <class Property, class Asio = detail::asio_of<Property>>
    requires std::same_as<Property, typename Asio::context>
  static typename Asio::execution_context& query(Property /*context*/) noexcept {
    // NOLINTNEXTLINE(bugprone-unhandled-exception-at-new)
    static auto& context = *new typename Asio::execution_context;
    return context;
  }
  template <class Property, class Blocking = typename detail::asio_of<Property>::blocking>
    requires std::convertible_to<Property, Blocking>
  [[nodiscard]] Blocking query(Property /*blocking*/) const noexcept {
    return never_inline_ ? Blocking{Blocking::never} : Blocking{Blocking::possibly};
  }
  template <class Property, class Work = typename detail::asio_of<Property>::outstanding_work>
    requires std::convertible_to<Property, Work>
  [[nodiscard]] Work query(const Property& /*work*/) const noexcept {
    return tracked_ ? Work{Work::tracked} : Work{Work::untracked};
  }

  template <class Property, class Blocking = typename detail::asio_of<Property>::blocking>
    requires std::same_as<Property, typename Blocking::never_t> ||
             std::same_as<Property, typename Blocking::possibly_t>
  [[nodiscard]] executor require(Property /*blocking*/) const noexcept {
    return {std::same_as<Property, typename Blocking::never_t>, tracked_};
  }
  template <class Property, class Work = typename detail::asio_of<Property>::outstanding_work>
    requires std::same_as<Property, typename Work::tracked_t> ||
             std::same_as<Property, typename Work::untracked_t>
  [[nodiscard]] executor require(Property /*work*/) const noexcept {
    return {never_inline_, std::same_as<Property, typename Work::tracked_t>};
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
