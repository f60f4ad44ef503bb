// Starts, tests and waits for several requests at once.
#pragma once

#include <concepts>
#include <cstddef>
#include <exception>
#include <optional>
#include <span>
#include <type_traits>
#include <vector>

#include "mpixx/engine/request.hpp"

namespace mpixx {
namespace detail {

template <class Requests>
concept request_range = std::ranges::forward_range<Requests> &&
                        std::convertible_to<std::ranges::range_reference_t<Requests>, request&>;

/// Keeps the first error.
inline void wait_noting_error(request& awaited, std::exception_ptr& first_error) {
  try {
    awaited.wait();
  } catch (const std::exception&) {
    if (!first_error) first_error = std::current_exception();
  }
}

}  // namespace detail

/// Which request of a range has finished, and how.
struct finished_request {
  std::size_t index = 0;
  status outcome;
};

template <detail::request_range Requests>
void start_all(Requests&& requests) {
  for (request& each : requests) each.start();
}

/// Finishes every request, and then throws the first error, if there was one.
template <detail::request_range Requests>
void wait_all(Requests&& requests) {
  std::exception_ptr first_error;
  for (request& each : requests) detail::wait_noting_error(each, first_error);
  if (first_error) std::rethrow_exception(first_error);
}

template <class... Requests>
  requires(std::convertible_to<Requests&, request&> && ...)
void wait_all(Requests&&... requests) {
  std::exception_ptr first_error;
  (detail::wait_noting_error(requests, first_error), ...);
  if (first_error) std::rethrow_exception(first_error);
}

/// Finishes all of them, or none.
template <detail::request_range Requests>
[[nodiscard]] bool test_all(Requests&& requests) {
  progress();
  for (const request& each : requests) {
    if (!each.ready()) return false;
  }
  wait_all(requests);
  return true;
}

/// Finishes one active request. Gives nothing if none is active.
template <detail::request_range Requests>
std::optional<finished_request> wait_any(Requests&& requests) {
  std::vector<std::common_type_t<request*, decltype(&*std::ranges::begin(requests))>> listed;
  if constexpr (std::ranges::sized_range<Requests&>) listed.reserve(std::ranges::size(requests));
  for (request& each : requests) listed.push_back(&each);
  const auto index = wait_until_any(listed);
  if (!index) return std::nullopt;
  return finished_request{*index, listed[*index]->wait()};
}

/// Finishes one active request, if one is ready.
template <detail::request_range Requests>
[[nodiscard]] std::optional<finished_request> test_any(Requests&& requests) {
  progress();
  std::size_t index = 0;
  for (request& each : requests) {
    if (each.active() && each.ready()) return finished_request{index, each.wait()};
    ++index;
  }
  return std::nullopt;
}

}  // namespace mpixx
