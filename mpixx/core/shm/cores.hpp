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
  /// Adds a process's affinity mask, or with 0 the caller's, and the caller's CPU quota.
  void add_cores_of(pid_t process);
  /// Whether there are more ranks than usable cores. All ranks must agree on that, so the answer
  /// that the first one gets stands.
  bool settle_crowding(std::size_t ranks);

 private:
  enum class verdict : std::uint8_t { open, roomy, crowded };

  [[nodiscard]] std::size_t usable_cores() const;

  std::array<std::atomic<std::uint64_t>, CPU_SETSIZE / 64> allowed_;
  std::atomic<int> quota_cores_;  ///< 0 where there is no quota.
  std::atomic<verdict> verdict_;
};

/// Linux can leave ranks that yield to each other unevenly spread for seconds, and a collective
/// then takes as long as the fullest core needs. So a rank moves, once and without staying bound,
/// if a core that it may use has at least two ranks fewer than its own. If any rank has not yielded
/// `since` then, it may not need a core at all, and the kernel knows better.
void even_out_cores(std::span<const home> all, home& own,
                    std::chrono::steady_clock::time_point since) noexcept;

}  // namespace mpixx::detail
