// Decides which processors each rank may run on.
#pragma once

#include <span>
#include <vector>

namespace mpixx::launch {

enum class binding {
  share,  ///< an equal share of the cores, which leaves room for a rank's threads
  core,   ///< one core
  none,
};

/// Processors (hardware threads), by the kernel's numbers.
using processors = std::vector<int>;

/// Each rank's part of `cores`, in which neighbours are near each other. Empty if they do not fit.
std::vector<processors> divide_cores(std::span<const processors> cores, int ranks, binding policy);

/// Each rank's part of the processors that this process may use. Empty to leave ranks unbound.
std::vector<processors> place_ranks(int ranks, binding policy);

}  // namespace mpixx::launch
