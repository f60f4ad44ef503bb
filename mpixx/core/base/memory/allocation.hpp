// The memory of MPI_Alloc_mem.
#pragma once

#include <cstddef>

#include "mpixx/info.hpp"

namespace mpixx::detail {

/// Gives the size of a cache line, or more if the hint `mpi_minimum_memory_alignment` asks for it.
[[nodiscard]] std::size_t alignment_for(const info& hints);
[[nodiscard]] void* allocate_memory(std::size_t size, const info& hints);
/// Refuses an address that is not null and did not come from `allocate_memory`.
void free_memory(void* address);

}  // namespace mpixx::detail
