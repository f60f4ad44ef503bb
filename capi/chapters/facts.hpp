// What a program can ask about its process, the clock, the library and the ABI.
#pragma once

#include <string>
#include <vector>

#include "mpixx/info.hpp"

namespace mpixx::capi {

/// Describes how a process was started. An empty command line stands for this process's own.
/// MPI_Init does not change the result.
info environment_info(const std::vector<std::string>& command_line);
/// The contents of MPI_INFO_ENV, which also has what only a running job knows.
info job_info();
std::string library_version();

double seconds_now() noexcept;
double clock_resolution() noexcept;

info abi_info();
info fortran_info();
/// Writes .TRUE. and .FALSE. as logicals of `size` bytes.
void write_fortran_booleans(int size, void* true_value, void* false_value);
/// The Fortran types are built in, and the standard then has their setters fail.
[[noreturn]] void refuse_fortran_change();

}  // namespace mpixx::capi
