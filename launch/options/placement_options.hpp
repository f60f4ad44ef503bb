// Reads the values of the options that place ranks. Letter case does not matter in any of them.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "launch/placement/policy.hpp"

namespace mpixx::launch {

/// Reads a count from 1 to `most_ranks`. `what` names it in a message.
int count_in(std::string_view digits, std::string_view what);

/// Adds what `--map-by` says to the policy, so that several such options combine.
void read_mapping(placement_policy& policy, std::string_view value);
binding_policy read_binding(std::string_view value);
ranking_policy read_ranking(std::string_view value);

/// Reads lines such as `rank 0=HOST slot=1:0-3`, and gives them in the order of their ranks.
std::vector<rank_file_entry> read_rank_lines(std::string_view lines, std::string_view origin);

/// Says whether the command line has an option, by its long name.
using given_test = std::function<bool(const char* name)>;

/// Refuses options that contradict each other. Those that came from variables yield instead.
void reconcile(placement_policy& policy, const given_test& is_given);

}  // namespace mpixx::launch
