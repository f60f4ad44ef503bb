// Fills the table of places from hwloc.
#include "mpixx/core/topology/places.hpp"

#include <chrono>
#include <exception>
#include <thread>
#include <utility>

#include "mpixx/core/topology/hwloc.hpp"

namespace mpixx::detail {
namespace {

/// Each resource is named by its first processor.
hardware_place place_above(hwloc_obj_t processor) {
  hardware_place place;
  bool has_memory = false;
  for (hwloc_obj_t each = processor; each != nullptr; each = each->parent) {
    const auto name = static_cast<std::uint16_t>(HWLOC(bitmap_first)(each->cpuset));
    if (each->type == HWLOC_OBJ_PACKAGE) place.package = name;
    if (each->type == HWLOC_OBJ_L3CACHE) place.cache = name;
    if (each->memory_arity != 0 && !std::exchange(has_memory, true)) place.numa_domain = name;
  }
  return place;
}

}  // namespace

void place_table::fill() {
  const machine_topology owner = start_topology(HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED);
  hwloc_topology_t topology = owner.get();
  if (HWLOC(topology_load)(topology) != 0) return;
  const bool is_foreign = HWLOC(topology_is_thissystem)(topology) == 0;
  const int depth = HWLOC(get_type_depth)(topology, HWLOC_OBJ_PU);
  for (hwloc_obj_t each = HWLOC(get_obj_by_depth)(topology, depth, 0); each != nullptr;
       each = each->next_cousin) {
    const unsigned index = is_foreign ? each->logical_index : each->os_index;
    if (index >= places_.size()) continue;
    places_[index] = place_above(each);
    if (is_foreign) ++foreign_processors_;
  }
}

hardware_place place_table::place_of(std::size_t index, std::size_t ranks,
                                     std::size_t processor) noexcept {
  // The acquire pairs with the release that follows `fill`.
  for (state seen{}; (seen = state_.load(std::memory_order_acquire)) != state::filled;) {
    if (seen == state::filling || !state_.compare_exchange_strong(seen, state::filling)) {
      std::this_thread::sleep_for(std::chrono::microseconds{200});
      continue;
    }
    try {
      fill();
    } catch (const std::exception&) {
      places_.fill({});  // Without hwloc, all processors count as equally near.
    }
    state_.store(state::filled, std::memory_order_release);
  }
  return places_[foreign_processors_ != 0 ? index * foreign_processors_ / ranks : processor];
}

}  // namespace mpixx::detail
