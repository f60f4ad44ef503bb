// Counts the cores that the ranks of a machine can really use.
#pragma once

#include <sched.h>

#include <array>
#include <atomic>
#include <cstdint>

namespace mpixx::detail {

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

}  // namespace mpixx::detail
