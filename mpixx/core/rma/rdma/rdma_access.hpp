// Puts and gets that the network carries out, with no work at their target.
//
// The network orders them neither among themselves nor with messages. MPI asks for no order, but
// programs read what they have just put. So an access that may touch the bytes of an earlier one of
// another kind waits for that one, or follows it as a message.
#pragma once

#include "mpixx/core/rma/rdma/rdma_window.hpp"
#include "mpixx/core/rma/remote_access.hpp"

namespace mpixx::detail {

// The caller holds the lane, and the window has an `rdma_window`.

/// Starts an access, or else prepares for it to be sent as a message, and returns false.
bool try_rdma(window_state& window, const remote_access& access, request* tracker);

/// Waits for this origin's earlier accesses that may touch the same bytes.
void await_overlapping(window_state& window, const remote_access& access);

}  // namespace mpixx::detail
