// Asks which of several requests are ready, for the native calls and the C ones.
//
// `active(item)` gives an item's request, or null if that is null or inactive.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include <concepts>
#include "mpixx/comm/request.hpp"

namespace mpixx::detail {

template <class Requests>
concept request_range = std::ranges::forward_range<Requests> &&
                        std::convertible_to<std::ranges::range_reference_t<Requests>, request&>;

inline const request* if_active(const request& each) noexcept {
  return each.active() ? &each : nullptr;
}

/// The index of the first active request whose readiness is `wanted`. It makes no progress.
template <class List, class Active>
std::optional<std::size_t> find_request(List& list, Active active, bool wanted) {
  std::size_t index = 0;
  for (auto& item : list) {
    if (const request* const each = active(item); each && each->ready() == wanted) return index;
    ++index;
  }
  return std::nullopt;
}

/// `poll_all` and `poll_any` make progress once, if that could change their answer.
template <class List, class Active>
bool poll_all(List& list, Active active) {
  if (!find_request(list, active, false)) return true;
  progress();
  return !find_request(list, active, false);
}

template <class List, class Active>
std::optional<std::size_t> poll_any(List& list, Active active) {
  if (const auto ready = find_request(list, active, true)) return ready;
  progress();
  return find_request(list, active, true);
}

/// Waits until a request is ready, and gives its index. It gives nothing if none is active.
template <class List, class Active>
std::optional<std::size_t> await_any(List& list, Active active) {
  if (const auto ready = find_request(list, active, true)) return ready;
  std::vector<decltype(active(*std::ranges::begin(list)))> awaited;
  if constexpr (std::ranges::sized_range<List&>) awaited.reserve(std::ranges::size(list));
  for (auto& item : list) awaited.push_back(active(item));
  return wait_until_any(awaited);
}

}  // namespace mpixx::detail
