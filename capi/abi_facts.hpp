// What the MPI_Abi_ calls report.
#pragma once

#include "mpixx/base/info.hpp"

namespace mpixx::capi {

info abi_info();
info fortran_info();
/// Writes .TRUE. and .FALSE. as logicals of `size` bytes.
void write_fortran_booleans(int size, void* true_value, void* false_value);
/// The Fortran types are built in, and the standard then has their setters fail.
[[noreturn]] void refuse_fortran_change();

}  // namespace mpixx::capi
