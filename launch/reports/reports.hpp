// Puts what many ranks say into a few lines.
#pragma once

#include <span>
#include <string>
#include <utility>
#include <vector>

namespace mpixx::launch {

/// What one rank is doing.
struct activity {
  std::string doing;           ///< An example is "waiting in MPI_Recv at ring.c:12".
  std::string detail{};        ///< The detail consists of whole lines.
  std::vector<int> awaited{};  ///< The rank waits for these ranks.
};

/// Names ranks that are in ascending order, as in "rank 3" or "ranks 0-4, 7". The text stays short.
std::string name_ranks(std::span<const int> ranks);

/// Groups the ranks that do the same.
std::string describe_activities(std::span<const activity> ranks);

/// Gives a line that names a cycle of ranks, each waiting for the next. It is empty if there is no
/// cycle.
std::string describe_cycle(std::span<const activity> ranks);

/// Gives each complaint once, in the order of their arrival. Those that differ only in the numbers
/// before their place count as one.
std::string describe_complaints(std::span<const std::pair<int, std::string>> complaints);

/// Gives each of the ranks' choices of a network once.
std::string describe_choices(std::vector<std::pair<int, std::string>> choices);

}  // namespace mpixx::launch
