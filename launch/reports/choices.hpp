// What `mpiexec --verbose` prints: the choices that a job has made, and why.
#pragma once

#include <string>

#include "launch/hosts/remote_launcher.hpp"
#include "launch/options/job_request.hpp"

namespace mpixx::launch {

/// Names the launcher. This comes before any host is started, since that may fail or hang.
std::string describe_launcher(const remote_launcher& launcher);

/// Names the hosts of a placed job, and says how its ranks were dealt out and bound.
std::string describe_hosts(const job_request& job);

}  // namespace mpixx::launch
