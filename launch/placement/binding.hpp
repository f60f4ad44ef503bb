// Maps the processes of one host to its hardware, and binds them.
#pragma once

#include <span>
#include <vector>

#include "launch/placement/machine.hpp"
#include "launch/placement/policy.hpp"

namespace mpixx::launch {

struct seat {
  processors bound;  ///< This is empty for a process that is not bound.
  int object = 0;    ///< This numbers the process's object at the level of the ranking.
};

/// Gives the indices of the objects that have a processor in `place`.
std::vector<int> touching(const std::vector<processors>& all, const processors& place);

/// Counts the ranks that the hardware has room for under the policy.
int capacity_of(const machine& whole, const placement_policy& policy);

/// Gives a seat to each of a host's processes, in the order in which they were mapped.
std::vector<seat> seats_on(const machine& whole, const placement_policy& policy, int ranks);

processors processors_of(const machine& hardware, level cpu, std::span<const cpu_list> lists);

}  // namespace mpixx::launch
