// Puts the ABI's predefined handles in the tables when the library is loaded.
#pragma once

#include "capi/convert/handles.hpp"

namespace mpixx::capi {

/// Whether this library was loaded before that of any other ABI. A process has one set of tables,
/// so only that library may define handles. The others then refuse their own.
bool is_first_abi() noexcept;

void define_type(MPI_Datatype handle, predefined type);
void define_error_handler(MPI_Errhandler handle, error_handler::action does);

// The rest is generated from the ABI.

void define_types_and_operations();
/// The ABI's number for each `errc`.
std::span<const int> error_classes();

}  // namespace mpixx::capi
