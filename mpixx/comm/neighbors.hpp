// A rank's neighbours, in the order of the parts of a neighbourhood collective.
#pragma once

#include <span>

#include "mpixx/comm/comm_state.hpp"

namespace mpixx::detail {

// These refuse a communicator that has no topology.
std::span<const int> sources_of(const comm_state& comm);
std::span<const int> destinations_of(const comm_state& comm);

}  // namespace mpixx::detail
