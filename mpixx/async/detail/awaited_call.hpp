// One asynchronous call in flight: its request, and the Asio handler that waits for it.
#pragma once

#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>

#include "mpixx/async/completion_error.hpp"
#include "mpixx/async/detail/awaiting.hpp"
#include "mpixx/async/executor.hpp"

namespace mpixx::detail {

/// Ends the calls that are parked on a context when it shuts down, as its sockets' calls end.
template <class Context>
class parking_service final : public Context::service {
 public:
  using key_type = parking_service;
  static inline Context::id id;

  explicit parking_service(Context& owner) : Context::service{owner} {}

 private:
  void shutdown() override { awaiting::abandon_parked(this); }
};

/// `Request` is a `request`, a `pending`, or a reference to one. The handler gets an `Error` and,
/// unless that is `void`, a `Value`: the result of a `pending`, or else the status.
template <class Asio, class Request, class Error, class Value, class Handler>
class awaited_call final : public awaiting {
 public:
  /// What `start` throws goes to the handler, like any later error.
  template <class Start>
  static void begin(Handler handler, Start& start) {
    std::unique_ptr<awaited_call> call{new awaited_call{std::move(handler)}};
    const bool on_engine = call->is_on_engine();
    if (!on_engine) expect_other_threads();
    try {
      call->started_.emplace(start());
      if constexpr (can_be_cancelled) call->allow_cancellation();
    } catch (...) {
      call->error_ = completion_error::current();
    }
    awaited_call& running = *call.release();
    if (on_engine) {
      running.await_in_loop(running.awaited());
    } else {
      running.wake();
    }
  }

 private:
  using stored_request =
      std::conditional_t<std::is_reference_v<Request>,
                         std::reference_wrapper<std::remove_reference_t<Request>>, Request>;
  using execution_context = Asio::execution_context;

  static auto never_inline(const auto& plain) {
    return Asio::require(plain, Asio::blocking::never);
  }
  static auto work_of(const Handler& handler) {
    return Asio::prefer(never_inline(Asio::executor_of(handler, executor{})),
                        Asio::outstanding_work::tracked);
  }
  using work_executor = decltype(work_of(std::declval<Handler>()));
  static constexpr bool can_be_cancelled =
      requires(Handler handler) { Asio::cancellation_slot_of(handler); };

  explicit awaited_call(Handler&& handler)
      : handler_{std::move(handler)}, work_{work_of(handler_)} {}

  /// An executor that erases its type is compared, since in older versions of Asio `target` does
  /// not check the type.
  [[nodiscard]] bool is_on_engine() const noexcept {
    if constexpr (requires { work_.template target<executor>(); }) {
      return work_.template target<executor>() != nullptr &&
             work_ == work_executor{never_inline(executor{})};
    } else {
      return std::is_same_v<work_executor, executor>;
    }
  }

  request& awaited() noexcept { return started_ ? static_cast<Request&>(*started_) : no_request_; }

  /// Accepts every type of cancellation, since a call either is cancelled and has no effect, or
  /// completes as usual.
  void allow_cancellation() {
    auto slot = Asio::cancellation_slot_of(handler_);
    if (!slot.is_connected() || awaited().ready()) return;
    slot.assign([this](auto type) {
      if (type == decltype(type)::none || awaited().ready()) return;
      awaited().cancel();
      // A request that the program has only lent must stay whole.
      if (!std::is_reference_v<Request>) begin_to_abandon(awaited());
    });
  }

  /// The executor may run the call, and so end it, before `execute` returns.
  void wake() noexcept override {
    auto step = [call = std::unique_ptr<awaited_call>{this}]() mutable {
      call.release()->resume();
    };
    if constexpr (requires { Asio::execute; }) {
      Asio::execute(work_executor{work_}, std::move(step));
    } else {
      work_executor{work_}.execute(std::move(step));
    }
  }

  void resume() {
    if (poll(awaited())) return run();
    if (is_abandoned()) {
      awaited().detach();
      aborted_ = true;
      return run();
    }
    if (worth_polling()) return wake();
    const void* context = nullptr;
    if constexpr (requires { Asio::query(work_, typename Asio::context{}); }) {
      context = &use_service<parking_service<execution_context>>(
          static_cast<execution_context&>(Asio::query(work_, typename Asio::context{})));
    }
    park(awaited(), context);
  }

  /// Calls the handler. It frees the call first, so that the handler can reuse the memory.
  void run() override {
    std::unique_ptr<awaited_call> self{this};
    if constexpr (can_be_cancelled) Asio::cancellation_slot_of(handler_).clear();
    const status outcome = finish();
    if (error_) {
      if (std::is_same_v<Handler, typename Asio::detached_handler>) end_job_on(error_.exception());
      note_failure(error_.exception());
    } else if (aborted_) {
      error_ = Asio::aborted();
    }
    const work_executor work = std::move(work_);
    Handler handler = std::move(handler_);
    Error error = reported_error();
    if constexpr (std::is_void_v<Value>) {
      self.reset();
      std::move(handler)(std::move(error));
    } else {
      Value value = error_ ? Value{} : value_of(outcome);
      self.reset();
      std::move(handler)(std::move(error), std::move(value));
    }
  }

  Error reported_error() const noexcept {
    if constexpr (std::is_same_v<Error, completion_error>) {
      return error_;
    } else if constexpr (std::is_same_v<Error, std::exception_ptr>) {
      return error_.exception();
    } else {
      return Asio::code_of(error_);
    }
  }

  status finish() noexcept {
    status outcome;
    try {
      awaited().finish(outcome);
      if (outcome.cancelled) aborted_ = true;
    } catch (...) {
      error_ = completion_error::current();
    }
    return outcome;
  }

  auto value_of([[maybe_unused]] const status& outcome) {
    if constexpr (!requires(Request& started) { started.get(); }) {
      return outcome;
    } else {
      return static_cast<Request&>(*started_).get();
    }
  }

  Handler handler_;
  work_executor work_;
  completion_error error_;
  bool aborted_ = false;
  request no_request_;
  /// This member comes last, so that the request ends before a coroutine whose frame holds its
  /// buffer.
  std::optional<stored_request> started_;
};

}  // namespace mpixx::detail
