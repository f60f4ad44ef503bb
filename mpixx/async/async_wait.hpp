// Awaits a request with an Asio completion token.
#pragma once

#include <concepts>
#include <type_traits>
#include <utility>
#include "mpixx/async/detail/layer.hpp"

namespace mpixx {

/// Awaits any request, and hands on its status or the result of a `pending`. It takes over a
/// temporary request. Any other request must stay where it is, untouched, until the handler runs.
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
