// The kinds of memory, and the quick test that spares a program without CUDA from telling them
// apart.
#pragma once

#include <atomic>
#include <cstdint>
#include <string_view>

struct link_map;

namespace mpixx::detail {

/// Where data lies, which decides how it is copied.
enum class memory_kind : std::uint8_t {
  host,    ///< Host memory, pinned or not.
  device,  ///< Within one allocation of a GPU. Managed memory too, which then need not migrate.
  mixed,   ///< Perhaps in several allocations, so each run has a kind of its own.
};

/// The value of the info key `mpi_memory_alloc_kinds`.
inline constexpr std::string_view memory_allocation_kinds =
    "mpi,system,cuda,mpi:alloc_mem,mpi:win_allocate,mpi:win_allocate_shared,"
    "cuda:device,cuda:managed,cuda:host";

/// Points into the dynamic linker's list of libraries: at the `l_next` of one that stays loaded,
/// and that the CUDA driver does not precede. Loading anything appends to that list.
extern constinit std::atomic<link_map* const*> next_library;

/// If this is false, there is no device memory.
inline bool driver_may_be_loaded() noexcept {
  // Relaxed: any value of `next_library` is right, and a caller that has a device address is
  // ordered after the loading of the driver that it came from.
  return __atomic_load_n(next_library.load(std::memory_order_relaxed), __ATOMIC_RELAXED) != nullptr;
}

}  // namespace mpixx::detail
