// Gives a completion token to Asio. Every `async_` call comes through here.
#pragma once

#include <concepts>
#include <type_traits>
#include <utility>

#include "mpixx/async/detail/awaited_call.hpp"
#include "mpixx/async/detail/libraries.hpp"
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

template <class Error, class Value>
struct signature_for {
  using type = void(Error, Value);
};
template <class Error>
struct signature_for<Error, void> {
  using type = void(Error);
};

template <class Asio, class Request, class Error, class Value>
struct initiation {
  using executor_type = executor;
  /// Tokens such as `cancel_after` make their timer on this executor.
  static executor get_executor() noexcept { return {}; }

  template <class Handler, class Start>
  void operator()(Handler&& handler, Start start) const {
    awaited_call<Asio, Request, Error, Value, std::decay_t<Handler>>::begin(
        std::forward<Handler>(handler), start);
  }
};

template <class Token>
struct asio_layer {
  using executor = mpixx::executor;

  /// Hands a call to Asio. `start()` gives a request, and `Report` is what `launch` takes.
  template <class Report, class Start>
  static auto initiate(Token&& token, Start start) {
    using library = asio_for<Token>::type;
    if constexpr (std::is_same_v<std::decay_t<Token>, default_token>) {
      // Boost has none, or one function would have two bodies in a program that uses both.
      static_assert(
          requires { typename library::default_token; },
          "mpixx: with Boost.Asio, an async_ call needs a token, such as use_awaitable");
      using chosen = library::default_token;
      return asio_layer<chosen>::template initiate<Report>(chosen{}, std::move(start));
    } else {
      using started = std::invoke_result_t<Start&>;
      using value = typename value_for<std::remove_reference_t<started>, Report>::type;
      using error = decltype(library::error_for(token));
      return library::template initiate<Token, typename signature_for<error, value>::type>(
          initiation<library, started, error, value>{}, token, std::move(start));
    }
  }
};

}  // namespace mpixx::detail
