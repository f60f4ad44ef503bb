// The libraries that `mpiexec --drop-in` replaces.
#pragma once

#include <array>
#include <string_view>

namespace mpixx::launch {

inline constexpr const char* audit_library = "libmpixx_drop_in.so";

/// The names of MPICH and Intel MPI come first, and then Debian's. Our `lib` folder has each.
inline constexpr std::array<std::string_view, 4> mpich_names{
    "libmpi.so.12", "libmpifort.so.12", "libmpich.so.12", "libmpichfort.so.12"};

}  // namespace mpixx::launch
