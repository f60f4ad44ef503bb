// Which package, NUMA domain and shared cache each processor of a machine belongs to.
#pragma once

#include <sched.h>

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

namespace mpixx::detail {

/// Each number is equal for the processors that share the resource, and 0 if it is unknown.
struct hardware_place {
  std::uint16_t package = 0;
  std::uint16_t numa_domain = 0;
  std::uint16_t cache = 0;
};

/// The table lives in zeroed shared memory. The first rank that asks fills it from hwloc, so a
/// machine's topology is read once, and all its ranks get the same answers.
class place_table {
 public:
  /// Gives the place of the machine's rank number `index` of `ranks`, which runs on `processor`.
  /// If hwloc describes another machine, as under HWLOC_SYNTHETIC, the ranks count as spread evenly
  /// over that one.
  hardware_place place_of(std::size_t index, std::size_t ranks, std::size_t processor) noexcept;

 private:
  enum class state : std::uint8_t { empty, filling, filled };

  void fill();

  std::atomic<state> state_;
  std::size_t foreign_processors_;  ///< This is 0 unless hwloc describes another machine.
  std::array<hardware_place, CPU_SETSIZE> places_;
};

}  // namespace mpixx::detail
