// What every kind of epoch does to complete its accesses and to check its calls.
#pragma once

#include <mutex>
#include <string_view>

#include "mpixx/core/engine/lane.hpp"
#include "mpixx/core/rma/window_state.hpp"
#include "mpixx/window/detail/epochs.hpp"

namespace mpixx::detail {

using held_lane = std::scoped_lock<lane>;

/// Refuses bits that are not among `allowed`.
void check_assertions(int assertions, int allowed);
/// Refuses a second access epoch while one of another kind is open. A fence's epoch, if nothing has
/// used it, gives way.
void make_way_for_epoch(window_state& window, bool is_lock);

// The lane is held for these.
void complete_accesses(window_state& window, int rank, flush_kind wanted);
void complete_all_accesses(window_state& window, flush_kind wanted);
/// Throws what a target has complained of, once.
void raise_refusal(window_state& window);

}  // namespace mpixx::detail
