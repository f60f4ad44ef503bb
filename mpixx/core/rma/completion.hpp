// What every kind of epoch does to complete its accesses and to check its calls.
#pragma once

#include <mutex>
#include <string_view>

#include "mpixx/core/engine/lane.hpp"
#include "mpixx/core/rma/failures.hpp"
#include "mpixx/window/detail/epochs.hpp"

namespace mpixx::detail {

using held_lane = std::scoped_lock<lane>;

/// Throws for assertion bits that are not among `allowed`.
void check_assertions(int assertions, int allowed);
/// Throws if the window is revoked or an access epoch of another kind is open, but closes a fence's
/// epoch that is unused.
void prepare_access_epoch(window_state& window, bool is_lock);

// The caller holds the lane for the remaining functions.

// These two throw nothing. An access to a target that is cut off counts as complete once it has
// left the origin's memory.
void complete_accesses(window_state& window, int rank, flush_kind wanted);
void complete_all_accesses(window_state& window, flush_kind wanted);

/// Throws the obstacle, or else the error that a target has reported, if any. It clears the latter.
void throw_errors(window_state& window, const std::exception_ptr& obstacle = nullptr);

}  // namespace mpixx::detail
