// Chooses the ranks that keep the copies of a checkpoint.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace mpixx::detail {

/// Gives the keepers of each rank's part: `copies` other ranks, or all if they are fewer. `hosts`
/// has a number for each rank, which is equal for the ranks of one host.
///
/// A part's keepers are on as many other hosts as possible, and on its own host only once all other
/// ranks keep it. Where the hosts' sizes allow that, every rank keeps equally many parts.
std::vector<std::vector<int>> place_copies(std::span<const std::uint64_t> hosts, int copies);

}  // namespace mpixx::detail
