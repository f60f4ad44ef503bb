// The libraries that `mpiexec --drop-in` replaces.
#pragma once

#include <array>

namespace mpixx::launch {

inline constexpr const char* audit_library = "libmpixx_drop_in.so";

struct replaced_library {
  const char* name;  ///< Our `lib` folder has a library of this name too.
  const char* maker;
};

inline constexpr auto replaced_libraries = std::to_array<replaced_library>({
    {"libmpi.so.12", "MPICH or Intel MPI"},
    {"libmpifort.so.12", "MPICH or Intel MPI"},
    {"libmpich.so.12", "MPICH"},
    {"libmpichfort.so.12", "MPICH"},
    {"libmpi.so.0", "MVAPICH"},
    {"libmpifort.so.0", "MVAPICH"},
    {"libmpi.so.40", "Open MPI"},
    {"libmpi_mpifh.so.40", "Open MPI"},
    {"libmpi_usempi_ignore_tkr.so.40", "Open MPI"},
    {"libmpi_usempif08.so.40", "Open MPI"},
});

}  // namespace mpixx::launch
