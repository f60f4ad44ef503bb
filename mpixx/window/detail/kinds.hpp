// What a window's callers need to name. Its state stays out of their headers, to compile sooner.
#pragma once

namespace mpixx {

// The values are those of the standard ABI.
enum class window_flavor : int { create = 311, allocate, dynamic, shared };
enum class lock_type : int { exclusive = 301, shared = 302 };

namespace detail {
struct window_state;
}  // namespace detail
}  // namespace mpixx
