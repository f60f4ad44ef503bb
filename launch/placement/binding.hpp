// Decides which processors each rank may run on.
#pragma once

#include <span>
#include <vector>

namespace mpixx::launch {

enum class binding {
  share,  ///< Each rank gets an equal share of the cores, which leaves room for its threads.
  core,   ///< Each rank gets one core.
  none,
};

/// Processors (hardware threads), by the kernel's numbers.
using processors = std::vector<int>;

/// Divides `cores`, in which neighbours are near each other, among the ranks. The result is empty
/// if the ranks do not fit.
std::vector<processors> divide_cores(std::span<const processors> cores, int ranks, binding policy);

/// Divides the processors that this process may use among the ranks. An empty result leaves them
/// unbound.
std::vector<processors> place_ranks(int ranks, binding policy);

}  // namespace mpixx::launch
