// Runs a step until it has succeeded on every rank that survives.
#pragma once

#include <concepts>
#include <functional>
#include <optional>
#include <type_traits>
#include <utility>

#include "mpixx/algorithms/detail/one_group.hpp"

namespace mpixx {
namespace detail {

void run_with_recovery(communicator& comm, const std::function<void(const communicator&)>& step);

}  // namespace detail

/// Collectively calls `step(comm)`, and agrees on whether that succeeded everywhere. If ranks have
/// failed, it replaces `comm` by a communicator of the survivors, and calls `step` again. It gives
/// the result of the last call.
///
/// A rank whose step throws revokes `comm`, and with it every communicator, window and file that
/// steps have made from it, so that no other rank waits for it. If the exception is no
/// `process_failure`, there is no further attempt: that rank throws it again, the others throw an
/// `error` that quotes it, and all have a working `comm`.
///
/// The step must not call `agree`, `shrink` or `with_recovery`: revocation does not end those, so
/// they would wait for a rank that has left the step.
template <std::invocable<const communicator&> Step>
auto with_recovery(communicator& comm, Step&& step) {
  using result = std::remove_cvref_t<std::invoke_result_t<Step&, const communicator&>>;
  detail::one_group(comm, "with_recovery");
  if constexpr (std::is_void_v<result>) {
    detail::run_with_recovery(comm, [&](const communicator& ranks) { std::invoke(step, ranks); });
  } else {
    std::optional<result> latest;
    detail::run_with_recovery(comm, [&](const communicator& ranks) {
      latest.reset();
      latest.emplace(std::invoke(step, ranks));
    });
    return result(std::move(*latest));  // NOLINT(bugprone-unchecked-optional-access)
  }
}

}  // namespace mpixx
