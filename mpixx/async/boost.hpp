// The native API with `async_` calls that take the completion tokens of Boost.Asio.
#pragma once

// Some versions of Boost.Asio use <utility> and do not include it.
// clang-format off
#include "mpixx/detail/standard_library.hpp"
#include <utility>
#include <boost/version.hpp>
// clang-format on

#if BOOST_VERSION < 107400
#error "mpixx: the async_ calls need Boost 1.74 or later"
#endif

#include <boost/asio/associated_executor.hpp>
#include <boost/asio/async_result.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/error.hpp>
#include <boost/asio/execution.hpp>
#include <boost/asio/execution_context.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/asio/use_future.hpp>
#include <boost/system/system_error.hpp>
#if BOOST_VERSION >= 107700
#include <boost/asio/associated_cancellation_slot.hpp>
#endif

// IWYU pragma: begin_exports
#include "mpixx/async/async_wait.hpp"
#include "mpixx/mpixx.hpp"
// IWYU pragma: end_exports

namespace mpixx::detail {

/// Its members mean what those of `standalone_asio` do.
struct boost_asio {
  using execution_context = boost::asio::execution_context;
  using context = boost::asio::execution::context_t;
  using blocking = boost::asio::execution::blocking_t;
  using outstanding_work = boost::asio::execution::outstanding_work_t;
  using error_code = boost::system::error_code;
  using detached_handler =
      boost::asio::async_result<boost::asio::detached_t, void()>::completion_handler_type;
  static constexpr const auto& query = boost::asio::query;
  static constexpr const auto& require = boost::asio::require;
  static constexpr const auto& prefer = boost::asio::prefer;
#if BOOST_VERSION < 108100
  static constexpr const auto& execute = boost::asio::execution::execute;
#endif

  static auto executor_of(const auto& handler, const executor& otherwise) {
    return boost::asio::get_associated_executor(handler, otherwise);
  }
#if BOOST_VERSION >= 107700
  static auto cancellation_slot_of(const auto& handler) {
    return boost::asio::get_associated_cancellation_slot(handler);
  }
#endif

  template <class Token, class Signature>
  static auto initiate(auto initiation, std::remove_reference_t<Token>& token, auto start) {
    return boost::asio::async_initiate<Token, Signature>(initiation, token, std::move(start));
  }

  /// An error class keeps its value, in a category of Boost's kind.
  static error_code code_of(const std::error_code& code) noexcept {
    struct category final : boost::system::error_category {
      [[nodiscard]] const char* name() const noexcept override { return ours().name(); }
      [[nodiscard]] std::string message(int value) const override { return ours().message(value); }
      static const std::error_category& ours() noexcept { return mpixx::error_category(); }
    };
    static const category classes;
    if (code.category() == category::ours()) return {code.value(), classes};
    return code ? error_code{boost::asio::error::operation_aborted} : error_code{};
  }
  static completion_error aborted() {
    return {std::make_error_code(std::errc::operation_canceled),
            std::make_exception_ptr(
                boost::system::system_error{error_code{boost::asio::error::operation_aborted}})};
  }

  static error_code error_for(const auto& token);
  template <class Allocator>
  static std::exception_ptr error_for(const boost::asio::use_future_t<Allocator>& token);
#ifdef BOOST_ASIO_HAS_CO_AWAIT
  template <class Executor>
  static std::exception_ptr error_for(const boost::asio::use_awaitable_t<Executor>& token);
#endif
};

template <property_of<boost_asio> Property>
struct asio_of<Property> : boost_asio {};

}  // namespace mpixx::detail
