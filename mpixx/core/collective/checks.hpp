// Checks a collective's arguments before anything is sent, and lists the datatypes that it uses.
#pragma once

#include <memory>
#include <vector>

#include "mpixx/comm/detail/descriptions.hpp"
#include "mpixx/core/comm/comm_state.hpp"

namespace mpixx::detail::collective {

void check_arguments(const comm_state& comm, const description& what);

/// The derived datatypes that a description refers to.
std::vector<std::shared_ptr<const type_state>> types_of(const description& what);

}  // namespace mpixx::detail::collective
