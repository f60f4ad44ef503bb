// What the asynchronous calls use of standalone Asio, in any version from 1.18 on.
#pragma once

// Some versions of Asio use <utility> and do not include it.
// clang-format off
#include <utility>
#include <asio/version.hpp>
// clang-format on

#include <asio/associated_executor.hpp>
#include <asio/async_result.hpp>
#include <asio/detached.hpp>
#include <asio/error.hpp>
#include <asio/execution.hpp>
#include <asio/execution_context.hpp>
#include <asio/system_error.hpp>
#if ASIO_VERSION >= 101900
#include <asio/associated_cancellation_slot.hpp>
#endif
#if ASIO_VERSION >= 102400
#include <asio/deferred.hpp>
#endif
#if ASIO_VERSION >= 103300
#include "mpixx/async/detail/redirection.hpp"
#else
#include <asio/use_awaitable.hpp>
#include <asio/use_future.hpp>
#endif

#include "mpixx/async/async_wait.hpp"

namespace mpixx::detail {

struct standalone_asio {
  using execution_context = asio::execution_context;
  using context = asio::execution::context_t;
  using blocking = asio::execution::blocking_t;
  using outstanding_work = asio::execution::outstanding_work_t;
  using error_code = asio::error_code;
  using detached_handler = asio::async_result<asio::detached_t, void()>::completion_handler_type;
  static constexpr const auto& query = asio::query;
  static constexpr const auto& require = asio::require;
  static constexpr const auto& prefer = asio::prefer;
#if ASIO_VERSION < 102500
  /// In these versions, the `execute` of Asio's own executors is private.
  static constexpr const auto& execute = asio::execution::execute;
#endif

  static auto executor_of(const auto& handler, const executor& otherwise) {
    return asio::get_associated_executor(handler, otherwise);
  }
#if ASIO_VERSION >= 101900
  static auto cancellation_slot_of(const auto& handler) {
    return asio::get_associated_cancellation_slot(handler);
  }
#endif

  template <class Token, class Signature>
  static auto initiate(auto initiation, std::remove_reference_t<Token>& token, auto start) {
    return asio::async_initiate<Token, Signature>(initiation, token, std::move(start));
  }
#if ASIO_VERSION >= 102400
  using default_token = asio::deferred_t;
#elif defined ASIO_HAS_CO_AWAIT
  using default_token = asio::use_awaitable_t<>;
#endif

  static error_code code_of(const std::error_code& code) noexcept { return code; }
  static completion_error aborted() { return error_code{asio::error::operation_aborted}; }

  /// The type that `error_for` gives is the first argument of a token's handler. Before it had
  /// dispositions, Asio could throw our own error only from a `std::exception_ptr`.
#if ASIO_VERSION >= 103300
  static completion_error error_for(const auto& token);
#else
  static error_code error_for(const auto& token);
  template <class Allocator>
  static std::exception_ptr error_for(const asio::use_future_t<Allocator>& token);
#ifdef ASIO_HAS_CO_AWAIT
  template <class Executor>
  static std::exception_ptr error_for(const asio::use_awaitable_t<Executor>& token);
#endif
#endif
};

template <property_of<standalone_asio> Property>
struct asio_of<Property> : standalone_asio {};

}  // namespace mpixx::detail
