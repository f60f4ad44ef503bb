// The kinds of windows and of locks.
#pragma once

namespace mpixx {

// The values are those of the standard ABI.

/// Where a window's memory comes from.
enum class window_flavor : int { create = 311, allocate, dynamic, shared };
/// Whether other ranks may hold a lock on the same target at the same time.
enum class lock_type : int { exclusive = 301, shared = 302 };

namespace detail {
struct window_state;
}  // namespace detail
}  // namespace mpixx
