// Finds the emptiest core, and moves a rank to it.
#include "mpixx/core/shm/core_balance.hpp"

#include <sched.h>

#include <array>

namespace mpixx::detail {

void even_out_cores(std::span<const control_block> all, control_block& own,
                    std::chrono::steady_clock::time_point since) noexcept {
  const unsigned here = own.core.load(std::memory_order_relaxed) % CPU_SETSIZE;
  std::array<int, CPU_SETSIZE> ranks_on{};
  for (const control_block& each : all) {
    const unsigned core = each.core.load(std::memory_order_relaxed);
    if (core >= CPU_SETSIZE || each.yielded_at.load(std::memory_order_relaxed) < since) return;
    // Only the last rank on a core moves, or all of them would.
    if (core == here && &each > &own) return;
    ++ranks_on[core];
  }
  cpu_set_t allowed;
  if (::sched_getaffinity(0, sizeof allowed, &allowed) != 0) return;
  unsigned emptiest = here;
  for (unsigned core = 0, left = CPU_COUNT(&allowed); left != 0; ++core) {
    if (!CPU_ISSET(core, &allowed)) continue;
    --left;
    if (ranks_on[core] < ranks_on[emptiest]) emptiest = core;
  }
  if (ranks_on[emptiest] + 2 > ranks_on[here]) return;
  own.core.store(emptiest, std::memory_order_relaxed);
  cpu_set_t only{};
  CPU_SET(emptiest, &only);
  if (::sched_setaffinity(0, sizeof only, &only) == 0)
    ::sched_setaffinity(0, sizeof allowed, &allowed);
}

}  // namespace mpixx::detail
