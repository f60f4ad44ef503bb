// Runs programs that were built for another MPI on mpixx, or says that it could.
#pragma once

#include <string>

#include "launch/options/job_request.hpp"

namespace mpixx::launch {

/// With `--drop-in`, sets the variable that swaps the libraries. Prints one line if a program's own
/// file names an MPI library that it will then still run on. Keeps Open MPI, however it is loaded,
/// from running each rank as a world of one.
void choose_library(job_request& job);

/// Gives the line for a rank that turns out, as it joins, to use another MPI library.
std::string other_library_warning(const job_request& job, const std::string& rank);

}  // namespace mpixx::launch
