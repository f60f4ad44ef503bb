// Finds a communicator's hierarchy, on its first collective and without communicating.
#pragma once

#include <memory>

#include "mpixx/core/collective/algorithm_comm.hpp"
#include "mpixx/core/collective/hierarchy.hpp"
#include "mpixx/core/comm/comm_state.hpp"

namespace mpixx::detail::collective {

std::shared_ptr<const hierarchy> build_layout(const comm_state& comm, const thresholds& limits);

/// Gives null if no two ranks share a host, for an intercommunicator, and for a communicator that
/// spans jobs, since the hosts of another job are unknown. The lane is held.
inline const hierarchy* layout_of(comm_state& comm, const thresholds& limits) {
  if (!comm.hierarchy) [[unlikely]] {
    comm.hierarchy = build_layout(comm, limits);
  }
  return comm.hierarchy->get();
}

}  // namespace mpixx::detail::collective
