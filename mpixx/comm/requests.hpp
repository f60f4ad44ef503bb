// Starts, tests and waits for several requests at once.
#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <exception>
#include <functional>
#include <optional>
#include <span>
#include <type_traits>
#include <vector>

#include "mpixx/comm/detail/readiness.hpp"
#include "mpixx/type/detail/type_kind.hpp"

namespace mpixx {

/// Which request of a range has finished, and how.
struct finished_request {
  std::size_t index = 0;
  status outcome;
};

/// Starts each of a range of persistent requests.
template <detail::request_range Requests>
void start_all(Requests&& requests) {
  for (request& each : requests) each.start();
}

/// Finishes every request, and then throws the first error, if there was one.
template <detail::request_range Requests>
void wait_all(Requests&& requests) {
  std::exception_ptr first_error;
  for (request& each : requests) {
    try {
      each.wait();
    } catch (const std::exception&) {
      if (!first_error) first_error = std::current_exception();
    }
  }
  if (first_error) std::rethrow_exception(first_error);
}

/// Finishes each of several requests, as `wait_all` does with a range.
template <class... Requests>
  requires(std::convertible_to<Requests&, request&> && ...)
void wait_all(Requests&&... requests) {
  wait_all(std::array<std::reference_wrapper<request>, sizeof...(Requests)>{
      static_cast<request&>(requests)...});
}

/// Finishes all the requests if all are ready, and else none. It says whether it did.
template <detail::request_range Requests>
[[nodiscard]] bool test_all(Requests&& requests) {
  if (!detail::poll_all(requests, detail::if_active)) return false;
  wait_all(requests);
  return true;
}

namespace detail {

template <class Requests>
std::optional<finished_request> finish_one(Requests& requests, std::optional<std::size_t> index) {
  if (!index) return std::nullopt;
  request& ready =
      *std::ranges::next(std::ranges::begin(requests), static_cast<std::ptrdiff_t>(*index));
  return finished_request{*index, ready.wait()};
}

}  // namespace detail

/// Waits for one active request and finishes it. It gives nothing if none is active.
template <detail::request_range Requests>
std::optional<finished_request> wait_any(Requests&& requests) {
  return detail::finish_one(requests, detail::await_any(requests, detail::if_active));
}

/// Finishes one active request, if one is ready.
template <detail::request_range Requests>
[[nodiscard]] std::optional<finished_request> test_any(Requests&& requests) {
  return detail::finish_one(requests, detail::poll_any(requests, detail::if_active));
}

/// Finishes the active requests that are ready, and gives a vector of `finished_request`.
template <detail::request_range Requests>
[[nodiscard]] auto test_some(Requests&& requests) {
  progress();
  std::vector<detail::when_used<finished_request, Requests>> finished;
  std::size_t index = 0;
  for (request& each : requests) {
    // A peek throws a request's error before any other is finished, whose status would be lost.
    try {
      if (each.active() && each.ready())
        each.peek(finished.emplace_back(finished_request{index, {}}).outcome);
    } catch (const std::exception&) {
      each.wait();
      throw;
    }
    ++index;
  }
  for (const finished_request& each : finished) detail::finish_one(requests, each.index);
  return finished;
}

/// Waits until a request is ready or none is active, and finishes those that are ready.
template <detail::request_range Requests>
auto wait_some(Requests&& requests) {
  detail::await_any(requests, detail::if_active);
  return test_some(requests);
}

}  // namespace mpixx
