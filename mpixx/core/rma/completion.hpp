// What every kind of epoch does to complete its accesses and to check its calls.
#pragma once

#include <mutex>
#include <string_view>

#include "mpixx/core/engine/lane.hpp"
#include "mpixx/core/rma/window_state.hpp"
#include "mpixx/window/detail/epochs.hpp"

namespace mpixx::detail {

using held_lane = std::scoped_lock<lane>;

/// Throws for assertion bits that are not among `allowed`.
void check_assertions(int assertions, int allowed);
/// Throws if an access epoch of another kind is open, but closes a fence's epoch that is unused.
void prepare_access_epoch(window_state& window, bool is_lock);

// The caller holds the lane for the remaining functions.
void complete_accesses(window_state& window, int rank, flush_kind wanted);
void complete_all_accesses(window_state& window, flush_kind wanted);
/// Throws the error that a target has reported, if there is one, and clears it.
void throw_remote_error(window_state& window);

}  // namespace mpixx::detail
