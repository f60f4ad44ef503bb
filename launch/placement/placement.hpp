// Decides which host runs each rank.
#pragma once

#include "launch/options/job_request.hpp"

namespace mpixx::launch {

/// Fills in `host_of_rank`, `host_names`, and the counts of ranks that were left out.
void place_job(job_request& job);

}  // namespace mpixx::launch
