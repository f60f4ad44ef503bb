// Runs a job from start to end.
#pragma once

#include "launch/options/job_request.hpp"

namespace mpixx::launch {

/// Gives the job's exit status. Throws if the job cannot be started.
int run_job(job_request request);

}  // namespace mpixx::launch
