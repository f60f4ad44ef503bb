// The clock, and the name of the machine.
#pragma once

#include <string>

namespace mpixx {

/// Seconds since a fixed time in the past, by the clock of MPI_Wtime. It never goes back.
[[nodiscard]] double wall_time() noexcept;
/// The resolution of that clock, in seconds.
[[nodiscard]] double wall_tick() noexcept;

/// The name of this process's machine, as MPI_Get_processor_name gives it.
[[nodiscard]] std::string processor_name();

}  // namespace mpixx
