// Gives a completion token to Asio. Every `async_` call comes through here.
#pragma once

#include <asio/async_result.hpp>
#include <asio/deferred.hpp>
#include <concepts>
#include <type_traits>
#include <utility>

#include "mpixx/async/detail/awaited_call.hpp"
#include "mpixx/async/detail/redirection.hpp"
#include "mpixx/comm/forms.hpp"

namespace mpixx {
namespace detail {

template <class Request, class Report>
struct value_for {
  using type = Report;
};
template <class T, class Report>
struct value_for<pending<T>, Report> {
  using type = T;
};

template <class Value>
struct signature_for {
  using type = void(completion_error, Value);
};
template <>
struct signature_for<void> {
  using type = void(completion_error);
};

template <class Request, class Value>
struct initiation {
  using executor_type = executor;
  /// For tokens such as `cancel_after`, which make a timer.
  static executor get_executor() noexcept { return {}; }

  template <class Handler, class Start>
  void operator()(Handler&& handler, Start start) const {
    awaited_call<Request, Value, std::decay_t<Handler>>::begin(std::forward<Handler>(handler),
                                                               start);
  }
};

template <class Token>
struct asio_layer {
  using executor = mpixx::executor;

  /// `start()` gives a request. `Report` is as for `launch`.
  template <class Report, class Start>
  static auto initiate(Token&& token, Start start) {
    using started = std::invoke_result_t<Start&>;
    using value = typename value_for<std::remove_reference_t<started>, Report>::type;
    using signature = typename signature_for<value>::type;
    if constexpr (std::is_same_v<std::decay_t<Token>, default_token>) {
      return asio::async_initiate<const asio::deferred_t&, signature>(
          initiation<started, value>{}, asio::deferred, std::move(start));
    } else {
      return asio::async_initiate<Token, signature>(initiation<started, value>{}, token,
                                                    std::move(start));
    }
  }
};

}  // namespace detail

/// Awaits any request, and hands on its status or the result of a `pending`. It takes a temporary
/// over. Any other must stay where it is, untouched, until the handler runs.
template <class Request, class Token = detail::default_token>
  requires std::derived_from<std::remove_reference_t<Request>, request>
auto async_wait(Request&& awaited, Token&& token = {}) {
  using layer = detail::asio_layer<Token>;
  if constexpr (std::is_reference_v<Request>) {
    return layer::template initiate<status>(std::forward<Token>(token),
                                            [&awaited]() -> Request { return awaited; });
  } else {
    return layer::template initiate<status>(
        std::forward<Token>(token),
        [kept = std::forward<Request>(awaited)]() mutable { return std::move(kept); });
  }
}

}  // namespace mpixx
