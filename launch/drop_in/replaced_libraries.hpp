// The libraries that `mpiexec --drop-in` replaces.
#pragma once

#include <array>

namespace mpixx::launch {

inline constexpr const char* audit_library = "libmpixx_drop_in.so";

enum class abi : unsigned char { standard, mpich, open_mpi };

struct replaced_library {
  const char* name;  ///< Our `lib` folder has a library of this name too.
  const char* maker;
  abi family;
};

inline constexpr auto replaced_libraries = std::to_array<replaced_library>({
    {"libmpi.so.12", "MPICH or Intel MPI", abi::mpich},
    {"libmpifort.so.12", "MPICH or Intel MPI", abi::mpich},
    {"libmpich.so.12", "MPICH", abi::mpich},
    {"libmpichfort.so.12", "MPICH", abi::mpich},
    {"libmpi.so.0", "MVAPICH", abi::mpich},
    {"libmpifort.so.0", "MVAPICH", abi::mpich},
    {"libmpi.so.40", "Open MPI", abi::open_mpi},
    {"libmpi_mpifh.so.40", "Open MPI", abi::open_mpi},
    {"libmpi_usempi_ignore_tkr.so.40", "Open MPI", abi::open_mpi},
    {"libmpi_usempif08.so.40", "Open MPI", abi::open_mpi},
});

}  // namespace mpixx::launch
