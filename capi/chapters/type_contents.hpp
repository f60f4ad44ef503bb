// Copies a datatype's constructor arguments into the program's arrays.
#pragma once

#include <span>

#include "capi/convert/handles.hpp"

namespace mpixx::capi {

/// Writes nothing unless every array has room. Each derived type gains a reference to its handle.
void write_contents(const datatype& type, count_form form, std::span<int> integers,
                    std::span<MPI_Aint> addresses, std::span<MPI_Count> large_counts,
                    std::span<MPI_Datatype> types);

}  // namespace mpixx::capi
