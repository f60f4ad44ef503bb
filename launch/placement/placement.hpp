// Decides which host and which processors each rank gets.
#pragma once

#include <span>
#include <string>

#include "launch/options/job_request.hpp"
#include "launch/placement/machine.hpp"

namespace mpixx::launch {

/// Fills in `host_names`. Where the counts of ranks depend on the hardware, these are all the hosts
/// that were listed, and some may get no rank.
void choose_hosts(job_request& job);

/// Fills in `host_of_rank`, `processors_of_rank`, and the counts of ranks that were left out.
/// `machines` has an entry for each of `host_names`.
void place_ranks(job_request& job, std::span<const machine> machines);

/// Describes each rank's place in a line.
std::string placement_report(const job_request& job, std::span<const machine> machines);

}  // namespace mpixx::launch
