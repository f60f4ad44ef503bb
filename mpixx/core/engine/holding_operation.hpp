// When a pending collective may be given up.
#pragma once

#include <chrono>
#include "mpixx/comm/detail/holding.hpp"

namespace mpixx::detail {

/// Whether the request is of a collective that uses no memory of the program's.
bool is_self_contained(const request& pending) noexcept;
/// When to stop waiting for a collective that its caller gives up now.
std::chrono::steady_clock::time_point abandonment_deadline();

}  // namespace mpixx::detail
