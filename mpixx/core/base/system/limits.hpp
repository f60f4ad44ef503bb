// The limits that the system sets a process: its resource limits, and those of its cgroup.
#pragma once

#include <sys/resource.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

namespace mpixx::detail {

/// Raises a soft limit to `wanted`, or as near as the hard one allows. Says whether it rose.
bool raise_soft_limit(int resource, rlim_t wanted) noexcept;

// These two raise a soft limit, so that what the library needs for itself is not taken from the
// program. Past the hard limit they do nothing, and the call that follows fails.
void make_room_for_descriptors(std::size_t count) noexcept;
void make_room_for_mappings(std::size_t bytes) noexcept;

/// Says whether this process could open `count` more descriptors.
bool has_spare_descriptors(std::size_t count) noexcept;

/// Gives a last line for an error message, which names the resource limit behind this `errno`. It
/// is empty if no limit applies.
std::string limit_behind(int error_number);
/// Gives a last line for an error message about memory that a network card could not register.
std::string describe_locked_memory_limit();

struct memory_limit {
  std::uint64_t bytes;
  std::uint64_t cgroup;  ///< Processes of a machine that share the limit have the same number here.
};

// These concern this process's cgroup, and those above it as far as they can be seen.
std::optional<memory_limit> cgroup_memory_limit();
std::optional<int> cgroup_cores();
/// Counts the cgroup's processes that the kernel has killed for lack of memory.
std::uint64_t cgroup_memory_kills();

}  // namespace mpixx::detail
