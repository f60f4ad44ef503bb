// Counts the cores that the ranks of a machine can really use.
#pragma once

#include <sched.h>

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

namespace mpixx::detail {

/// The lowest processor in the calling thread's affinity mask, or 0 if that cannot be read.
std::uint16_t first_allowed_processor() noexcept;

/// The census lives in shared memory. Each rank may be bound elsewhere, so only their union says
/// anything.
class core_census {
 public:
  /// Adds a process's affinity mask, or with 0 the caller's, and the caller's CPU quota.
  void add_cores_of(pid_t process);
  /// Says whether there are more ranks than usable cores. All ranks must agree on that, so the
  /// answer that the first one gets stands.
  bool settle_crowding(std::size_t ranks);

 private:
  enum class verdict : std::uint8_t { open, roomy, oversubscribed };

  [[nodiscard]] std::size_t usable_cores() const;

  std::array<std::atomic<std::uint64_t>, CPU_SETSIZE / 64> allowed_;
  std::atomic<int> quota_cores_;  ///< This is 0 where there is no quota.
  std::atomic<verdict> verdict_;
};

}  // namespace mpixx::detail
