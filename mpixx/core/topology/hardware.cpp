// Asks hwloc which resources hold this process.
#include "mpixx/core/topology/hardware.hpp"

#include "mpixx/core/topology/hwloc.hpp"

namespace mpixx::detail {

std::vector<hardware_level> hardware_levels() {
  // Ranks in different control groups must number the resources alike.
  const machine_topology owner = start_topology(HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED);
  hwloc_topology_t topology = owner.get();
  const processor_set bound = make_processor_set();
  if (HWLOC(topology_load)(topology) != 0 ||
      HWLOC(get_cpubind)(topology, bound.get(), HWLOC_CPUBIND_THREAD) != 0) {
    fail_system("find where this process runs");
  }

  std::vector<hardware_level> levels;
  const auto contains = HWLOC(bitmap_isincluded);
  const auto add_level = [&](hwloc_obj_t first) {
    hwloc_obj_t holder = first;
    while (holder != nullptr && contains(bound.get(), holder->cpuset) == 0) {
      holder = holder->next_cousin;
    }
    levels.push_back(
        {.name = text("hwloc://{}", HWLOC(obj_type_string)(first->type)),
         .instance = holder != nullptr ? std::optional{holder->logical_index} : std::nullopt});
  };
  // Memory hangs beside the tree of processors, and is listed after the level that it hangs from.
  hwloc_obj_t memory = HWLOC(get_obj_by_depth)(topology, HWLOC_TYPE_DEPTH_NUMANODE, 0);
  for (int depth = 0; depth < HWLOC(topology_get_depth)(topology); ++depth) {
    add_level(HWLOC(get_obj_by_depth)(topology, depth, 0));
    if (memory->parent->depth == depth) add_level(memory);
  }
  return levels;
}

info hardware_resources() {
  info resources;
  for (const auto& [name, instance] : hardware_levels()) {
    resources.set(name, instance ? "true" : "false");
  }
  return resources;
}

}  // namespace mpixx::detail
