// Runs programs that were built for MPICH on mpixx, or says that it could.
#pragma once

#include "launch/options/job_request.hpp"

namespace mpixx::launch {

/// With `--drop-in`, sets the variable that swaps the libraries. Prints one line if a program's own
/// file names an MPI library that it will then still run on.
void choose_library(job_request& job);

}  // namespace mpixx::launch
