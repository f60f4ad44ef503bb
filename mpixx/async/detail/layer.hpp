// Gives a completion token to Asio. Every `async_` call comes through here.
#pragma once

#include <asio/async_result.hpp>
#include <asio/deferred.hpp>
#include <concepts>
#include <type_traits>
#include <utility>

#include "mpixx/async/detail/awaited_call.hpp"
#include "mpixx/async/detail/redirection.hpp"
#include "mpixx/comm/detail/forms.hpp"

namespace mpixx::detail {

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
  /// Tokens such as `cancel_after` make their timer on this executor.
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

  /// Hands a call to Asio. `start()` gives a request, and `Report` is what `launch` takes.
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

}  // namespace mpixx::detail
