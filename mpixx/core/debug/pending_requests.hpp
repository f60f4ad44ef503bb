// Checks for MPIXX_CHECK that no buffer of a pending request is changed or used twice, and that no
// request is leaked. The caller of these functions does not hold the lane.
#pragma once

#include "mpixx/core/debug/calls.hpp"

namespace mpixx::detail {

/// Records that the current call has made a request.
void note_request(const operation* made) noexcept;
/// Checks the buffers of a call that has succeeded, and watches them if it made a request.
void check_buffers(const inspected_call& call);
void note_start(const operation& persistent);
/// Records that the program has learnt of an operation's completion.
void note_completion(const operation& finished);
void note_free(const operation& freed);
/// Records that the program's request is now `outer`, and that `inner` uses the binding's copies.
void note_staging(const operation& inner, const operation& outer);
void check_no_request_is_pending();

}  // namespace mpixx::detail
