// Ends a window so that no rank's access can outlast it.
//
// Ordinarily a barrier does that. But a barrier can fail at some ranks and succeed at others, so
// the ranks of a job that survives failures hold an agreement in its place, as do those of a
// revoked window. Each rank takes part once, even one whose constructor fails or that abandons the
// window. Such a rank votes against, and does not wait for the result.
#pragma once

#include <cstdint>

#include "mpixx/core/rma/window_state.hpp"

namespace mpixx::detail {

/// How the survivors have met at the end of a window.
enum class parting : std::uint8_t {
  barrier,    ///< No rank has failed or revoked the window, and none can any more.
  agreement,  ///< All are in the same call, and may hold further agreements.
  abandoned,  ///< Some may have gone on.
};

// These take the lane themselves.

/// Closes a window as `close_window` does. All survivors get the same result.
parting part_from(window_state& window);

/// Gives up a window that other ranks may still use. It lives on until they have voted too.
/// `may_lack_members` says that some may have failed to make its communicator.
void vote_against(window_state& window, bool may_lack_members);

/// Waits for all survivors, and says whether all of them have passed true.
bool survivors_agree(comm_state& comm, bool mine);

/// Lets go of a window after all survivors have met.
void stop_serving(window_state& window);

}  // namespace mpixx::detail
