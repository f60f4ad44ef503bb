// `mpiexec --status`, which asks a running mpiexec what its ranks are doing.
#pragma once

#include <string>

namespace mpixx::launch {

/// Names the Unix socket on which the mpiexec with this process id answers.
std::string status_address(int process);

/// Gives the report of another mpiexec of this user.
std::string status_of(int process);

}  // namespace mpixx::launch
