// Puts the ABI's predefined handles in the tables when the library is loaded.
#pragma once

#include "capi/handles.hpp"

namespace mpixx::capi {

void define_type(MPI_Datatype handle, predefined type);
/// Generated from the ABI.
void define_types_and_operations();

}  // namespace mpixx::capi
