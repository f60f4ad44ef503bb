// One asynchronous call in flight: its request, and the Asio handler that waits for it.
#pragma once

#include <asio/associated_cancellation_slot.hpp>
#include <asio/associated_executor.hpp>
#include <asio/cancellation_type.hpp>
#include <asio/detached.hpp>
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
class parking_service final : public asio::execution_context::service {
 public:
  using key_type = parking_service;
  static inline asio::execution_context::id id;

  explicit parking_service(asio::execution_context& owner) : service{owner} {}

 private:
  void shutdown() override { awaiting::abandon_parked(this); }
};

template <class Executor>
bool is_engine(const Executor& chosen) noexcept {
  if constexpr (requires { chosen.template target<executor>(); }) {
    return chosen.template target<executor>() != nullptr;
  } else {
    return std::is_same_v<Executor, executor>;
  }
}

using detached_handler =
    asio::async_result<asio::detached_t, void(completion_error)>::completion_handler_type;

/// `Request` is a `request`, a `pending`, or a reference to one. The handler gets an error and,
/// unless that is `void`, a `Value`: the result of a `pending`, or else the status.
template <class Request, class Value, class Handler>
class awaited_call final : public awaiting {
 public:
  /// What `start` throws goes to the handler, like any later error.
  template <class Start>
  static void begin(Handler handler, Start& start) {
    std::unique_ptr<awaited_call> call{new awaited_call{std::move(handler)}};
    const bool on_engine = is_engine(call->work_);
    if (!on_engine) expect_other_threads();
    try {
      call->started_.emplace(start());
      call->allow_cancellation();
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
  using work_executor = std::decay_t<asio::prefer_result_t<
      std::decay_t<asio::require_result_t<asio::associated_executor_t<Handler, executor>,
                                          asio::execution::blocking_t::never_t>>,
      asio::execution::outstanding_work_t::tracked_t>>;

  explicit awaited_call(Handler&& handler)
      : handler_{std::move(handler)},
        work_{asio::prefer(asio::require(asio::get_associated_executor(handler_, executor{}),
                                         asio::execution::blocking.never),
                           asio::execution::outstanding_work.tracked)} {}

  request& awaited() noexcept { return started_ ? static_cast<Request&>(*started_) : no_request_; }

  /// Accepts every type of cancellation, since a call either is cancelled and has no effect, or
  /// completes as usual.
  void allow_cancellation() {
    auto slot = asio::get_associated_cancellation_slot(handler_);
    if (!slot.is_connected() || awaited().ready()) return;
    slot.assign([this](asio::cancellation_type type) {
      if (type == asio::cancellation_type::none || awaited().ready()) return;
      awaited().cancel();
      // A request that the program has only lent must stay whole.
      if (!std::is_reference_v<Request>) begin_to_abandon(awaited());
    });
  }

  /// The executor may run the call, and so end it, before `execute` returns.
  void wake() noexcept override {
    work_executor{work_}.execute(
        [call = std::unique_ptr<awaited_call>{this}]() mutable { call.release()->resume(); });
  }

  void resume() {
    if (poll(awaited())) return run();
    if (is_abandoned()) {
      awaited().detach();
      error_ = {asio::error::operation_aborted, nullptr};
      return run();
    }
    if (worth_polling()) return wake();
    const void* context = nullptr;
    if constexpr (asio::can_query_v<work_executor, asio::execution::context_t>) {
      context = &asio::use_service<parking_service>(
          static_cast<asio::execution_context&>(asio::query(work_, asio::execution::context)));
    }
    park(awaited(), context);
  }

  /// Calls the handler. It frees the call first, so that the handler can reuse the memory.
  void run() override {
    std::unique_ptr<awaited_call> self{this};
    asio::get_associated_cancellation_slot(handler_).clear();
    const status outcome = finish();
    if (error_ && error_ != std::error_code{asio::error::operation_aborted}) {
      if (std::is_same_v<Handler, detached_handler>) end_job_on(error_.exception());
      note_failure(error_.exception());
    }
    const work_executor work = std::move(work_);
    Handler handler = std::move(handler_);
    completion_error error = std::move(error_);
    if constexpr (std::is_void_v<Value>) {
      self.reset();
      std::move(handler)(std::move(error));
    } else {
      Value value = error ? Value{} : value_of(outcome);
      self.reset();
      std::move(handler)(std::move(error), std::move(value));
    }
  }

  status finish() noexcept {
    status outcome;
    try {
      awaited().finish(outcome);
      if (outcome.cancelled) error_ = {asio::error::operation_aborted, nullptr};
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
  request no_request_;
  /// This member comes last, so that the request ends before a coroutine whose frame holds its
  /// buffer.
  std::optional<stored_request> started_;
};

}  // namespace mpixx::detail
