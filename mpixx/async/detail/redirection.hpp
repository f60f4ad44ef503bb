// Teaches Asio a `completion_error`: as a disposition, and for asio::redirect_error, which knows
// only a plain `std::error_code`.
#pragma once

#include <asio/associator.hpp>
#include <asio/async_result.hpp>
#include <asio/disposition.hpp>
#include <asio/redirect_error.hpp>
#include <system_error>
#include <type_traits>
#include <utility>

#include "mpixx/async/completion_error.hpp"

template <>
struct asio::disposition_traits<mpixx::completion_error> {
  static bool not_an_error(const mpixx::completion_error& outcome) noexcept { return !outcome; }
  static void throw_exception(const mpixx::completion_error& outcome) {
    std::rethrow_exception(outcome.exception());
  }
  static std::exception_ptr to_exception_ptr(const mpixx::completion_error& outcome) noexcept {
    return outcome.exception();
  }
};

namespace mpixx::detail {

template <class Handler>
struct plain_error_handler {
  template <class... Values>
  void operator()(const std::error_code& code, Values&&... values) {
    std::move(handler)(code, std::forward<Values>(values)...);
  }

  Handler handler;
};

/// Derives from the initiation, so that it keeps that one's executor.
template <class Initiation>
struct plain_error_initiation : Initiation {
  template <class Handler, class... Arguments>
  void operator()(Handler&& handler, Arguments&&... arguments) && {
    static_cast<Initiation&&>(*this)(
        plain_error_handler<std::decay_t<Handler>>{std::forward<Handler>(handler)},
        std::forward<Arguments>(arguments)...);
  }
};

}  // namespace mpixx::detail

template <template <class, class> class Associator, class Handler, class Default>
struct asio::associator<Associator, mpixx::detail::plain_error_handler<Handler>, Default>
    : Associator<Handler, Default> {
  static auto get(const mpixx::detail::plain_error_handler<Handler>& wrapper,
                  const auto&... candidate) noexcept {
    return Associator<Handler, Default>::get(wrapper.handler, candidate...);
  }
};

template <class Token, class... Values>
class asio::async_result<asio::redirect_error_t<Token>, void(mpixx::completion_error, Values...)> {
 public:
  template <class Initiation, class Redirection, class... Arguments>
  static auto initiate(Initiation&& initiation, Redirection&& token, Arguments&&... arguments) {
    return asio::async_initiate<Redirection, void(std::error_code, Values...)>(
        mpixx::detail::plain_error_initiation<std::decay_t<Initiation>>{
            std::forward<Initiation>(initiation)},
        token, std::forward<Arguments>(arguments)...);
  }
};
