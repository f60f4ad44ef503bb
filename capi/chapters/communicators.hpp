// What the bindings add to a new communicator, and the arguments that only its constructors have.
#pragma once

#include "capi/chapters/errors.hpp"
#include "capi/convert/constants.hpp"
#include "mpixx/core/constructors/constructors.hpp"
#include "mpixx/core/fault/recovery.hpp"
#include "mpixx/core/topology/hardware.hpp"

namespace mpixx::capi {

/// Gives a new communicator, which may be null, its parent's error handler.
inline comms::value child_of(const comm_state& parent, comms::value made) {
  if (made) set_handler(*made, handler_of(parent));
  return made;
}

inline comms::value child_of(const group& members, const errhandlers::value& handler,
                             comms::value made) {
  if (!made) return made;
  set_error_handler(comms::kind, *made, handler);
  made->local.session = made->remote.session = members.session;
  return made;
}

/// A split type that names its own resource leaves no rank out: one that is bound to no single
/// resource of the kind is alone.
inline comms::value split_by_type(comm_state& parent, split_request how, int key, info hints) {
  if (how.resource.empty()) return split_type(parent, how.kind, key, hints);
  hints.set("mpi_hw_resource_type", how.resource);
  const comms::value made = split_type(parent, how.kind, key, hints);
  return made ? made : duplicate(*runtime::current()->self());
}

inline info hints_in_use(const comm_state& comm) {
  info hints = comm.hints;
  hints.set("mpi_memory_alloc_kinds", memory_allocation_kinds);
  return hints;
}

/// Gives the remote group, and refuses an intracommunicator.
inline const group& remote_group_of(const comm_state& comm) {
  if (!comm.is_inter()) fail(errc::comm, "comm is no intercommunicator, so it has no remote group");
  return comm.remote;
}

/// The failed members that this process has acknowledged, which are the first of all.
inline group acknowledged_members(comm_state& comm) {
  const int count = acknowledge_failures(comm, 0);
  return count == 0 ? group{} : failed_members(comm).include({{rank_range{0, count - 1}}});
}

namespace in {

inline comm_state* bridge(argument<MPI_Comm> given) { return &comm(given); }

inline int color(argument<int> given) noexcept { return optional(given).value_or(undefined); }

}  // namespace in
}  // namespace mpixx::capi
