// Counts the cores that the ranks of a machine can really use, and shares them out evenly.
#pragma once

#include <sched.h>

#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <span>

namespace mpixx::detail {

struct home;

/// Lives in shared memory. Each rank may be bound elsewhere, so only their union says anything.
class core_census {
 public:
  /// Adds the calling process's affinity mask and its cgroup's CPU quota.
  void add_this_process();
  /// After every rank has been added, and a barrier.
  [[nodiscard]] int usable_cores() const noexcept;

 private:
  std::array<std::atomic<std::uint64_t>, CPU_SETSIZE / 64> allowed_;
  std::atomic<int> quota_cores_;  ///< 0 where there is no quota.
};

/// Linux can leave ranks that yield to each other unevenly spread for seconds, and a collective
/// then takes as long as the fullest core needs. So a rank moves, once and without staying bound,
/// if a core that it may use has at least two ranks fewer than its own. If any rank has not yielded
/// `since` then, it may not need a core at all, and the kernel knows better.
void even_out_cores(std::span<const home> all, home& own,
                    std::chrono::steady_clock::time_point since) noexcept;

}  // namespace mpixx::detail
