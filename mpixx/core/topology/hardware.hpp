// Where in its machine this process may run.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "mpixx/info.hpp"

namespace mpixx::detail {

struct hardware_level {
  std::string name;  ///< A name is, for example, "hwloc://Package" or "hwloc://Core".
  /// The index of the resource that holds all the processors that this process is bound to, if any.
  std::optional<unsigned> instance;
};

/// The kinds of resource that the machine has, from the largest to the smallest.
std::vector<hardware_level> hardware_levels();

/// Gives MPI_Get_hw_resource_info's result: for each level's name, whether the process is confined
/// to one resource of that level.
info hardware_resources();

}  // namespace mpixx::detail
