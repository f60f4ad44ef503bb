// The libraries that `mpiexec --drop-in` replaces.
#pragma once

#include <array>
#include <string_view>

namespace mpixx::launch {

inline constexpr const char* audit_library = "libmpixx_drop_in.so";

/// These are the names of MPICH and Intel MPI, of Debian's MPICH, and of MVAPICH. Our `lib` folder
/// has each.
inline constexpr std::array<std::string_view, 6> mpich_names{"libmpi.so.12",   "libmpifort.so.12",
                                                             "libmpich.so.12", "libmpichfort.so.12",
                                                             "libmpi.so.0",    "libmpifort.so.0"};

}  // namespace mpixx::launch
