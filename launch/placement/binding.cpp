// Decides which processors each rank may run on.
#include "launch/placement/binding.hpp"

#include <sched.h>

#include <cstddef>
#include <utility>

#include "mpixx/core/topology/hwloc.hpp"

namespace mpixx::launch {
namespace {

/// The result is empty on a machine with more processors than a `cpu_set_t` holds.
processors allowed_processors() {
  cpu_set_t mask{};
  processors allowed;
  if (::sched_getaffinity(0, sizeof mask, &mask) != 0) return allowed;
  for (int processor = 0; processor < CPU_SETSIZE; ++processor) {
    if (CPU_ISSET(processor, &mask)) allowed.push_back(processor);
  }
  return allowed;
}

/// Groups the allowed processors by core, in the order of the machine's topology.
std::vector<processors> discover_cores(const processors& allowed) {
  const detail::machine_topology owner = detail::start_topology();
  hwloc_topology_t topology = owner.get();
  HWLOC(topology_set_all_types_filter)(topology, HWLOC_TYPE_FILTER_KEEP_NONE);
  HWLOC(topology_set_type_filter)(topology, HWLOC_OBJ_PACKAGE, HWLOC_TYPE_FILTER_KEEP_ALL);
  HWLOC(topology_set_type_filter)(topology, HWLOC_OBJ_CORE, HWLOC_TYPE_FILTER_KEEP_ALL);
  if (HWLOC(topology_load)(topology) != 0) return {};

  std::vector<processors> cores;
  const auto contains = HWLOC(bitmap_isset);
  const int depth = HWLOC(get_type_depth)(topology, HWLOC_OBJ_CORE);
  for (hwloc_obj_t core = HWLOC(get_obj_by_depth)(topology, depth, 0); core != nullptr;
       core = core->next_cousin) {
    processors usable;
    for (const int processor : allowed) {
      if (contains(core->cpuset, processor) != 0) usable.push_back(processor);
    }
    if (!usable.empty()) cores.push_back(std::move(usable));
  }
  return cores;
}

}  // namespace

std::vector<processors> divide_cores(std::span<const processors> cores, int ranks, binding policy) {
  if (policy == binding::none || std::cmp_less(cores.size(), ranks)) return {};
  std::vector<processors> shares(ranks);
  for (std::size_t rank = 0; rank < shares.size(); ++rank) {
    const std::size_t first = rank * cores.size() / shares.size();
    const std::size_t end = (rank + 1) * cores.size() / shares.size();
    for (const processors& core : cores.subspan(first, policy == binding::core ? 1 : end - first)) {
      shares[rank].insert(shares[rank].end(), core.begin(), core.end());
    }
  }
  return shares;
}

std::vector<processors> place_ranks(int ranks, binding policy) {
  if (policy == binding::none || (policy == binding::share && ranks == 1)) return {};
  const processors allowed = allowed_processors();
  if (std::cmp_less(allowed.size(), ranks)) return {};
  if (std::cmp_greater(allowed.size(), ranks)) {
    return divide_cores(discover_cores(allowed), ranks, policy);
  }
  // Each rank gets one processor, whatever the topology.
  std::vector<processors> shares;
  for (const int processor : allowed) shares.push_back({processor});
  return shares;
}

}  // namespace mpixx::launch
