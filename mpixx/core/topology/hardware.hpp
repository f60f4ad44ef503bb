// Where in its machine this process may run.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "mpixx/info.hpp"

namespace mpixx::detail {

struct hardware_level {
  std::string name;  ///< Such as "hwloc://Package" or "hwloc://Core".
  /// Which one of its kind holds all the processors that this process is bound to, if one does.
  std::optional<unsigned> instance;
};

/// The kinds of resource that the machine has, from the largest to the smallest.
std::vector<hardware_level> hardware_levels();

/// MPI_Get_hw_resource_info: each level's name, and "true" if the process is confined to one such.
info hardware_resources();

}  // namespace mpixx::detail
