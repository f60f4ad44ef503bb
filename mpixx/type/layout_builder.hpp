// Turns a tree of constructors into its layout.
#pragma once

#include <vector>

#include "mpixx/type/layout.hpp"
#include "mpixx/type/type_state.hpp"

namespace mpixx::detail {

/// Takes time and memory in proportion to the constructors' arguments, whatever the type's size.
std::vector<layout_node> build_layout(const type_state& type);

}  // namespace mpixx::detail
