// Spreads the ranks of an oversubscribed machine evenly over its cores.
#pragma once

#include <chrono>
#include <span>

#include "mpixx/core/shm/control_block.hpp"

namespace mpixx::detail {

/// Linux can leave ranks that yield to each other unevenly spread for seconds, and a collective
/// then takes as long as the fullest core needs. So a rank moves, once and without staying bound,
/// if a core that it may use has at least two ranks fewer than its own. If any rank has not yielded
/// `since` then, it may not need a core at all, and the kernel knows better.
void even_out_cores(std::span<const control_block> all, control_block& own,
                    std::chrono::steady_clock::time_point since) noexcept;

}  // namespace mpixx::detail
