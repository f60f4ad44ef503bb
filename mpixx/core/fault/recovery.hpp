// The calls of User-Level Failure Mitigation, under both the native API and the C bindings.
//
// They take the lane themselves, and work whether or not the job survives failures.
#pragma once

#include <memory>

#include "mpixx/comm/group.hpp"
#include "mpixx/comm/request.hpp"
#include "mpixx/core/constructors/constructors.hpp"

namespace mpixx::detail {

/// Makes a new main lane hear of failures and revocations. The lane is not held.
void watch_for_faults(lane& main);

/// Returns when no other process can need this one for an agreement that has ended here.
void finish_agreements();

/// Ends the communicator's pending operations at every member, and fails all later ones.
void revoke(comm_state& comm);

/// Whether this process has revoked the communicator, or has heard that another has.
bool is_revoked(comm_state& comm);

/// The members, of both groups, that are known to have failed, in the order of the news.
group failed_members(comm_state& comm);

/// Acknowledges the first `count` of the `failed_members`, or all if they are fewer, and says how
/// many are acknowledged by now.
int acknowledge_failures(comm_state& comm, int count);

/// Sets `flag` to the bitwise and of the survivors' flags; on an intercommunicator, of the other
/// group's. It then fails alike at all survivors if a member has failed that some of them had not
/// acknowledged. Revocation does not affect it.
///
/// `may_lack_members` says that the communicator's constructor may have failed at some ranks. If it
/// has, the agreement fails with `errc::comm` once those have called `decline_agreements_of_freed`.
request start_agreement(comm_state& comm, int& flag, bool may_lack_members = false);
/// Tells those who have asked that this process will not agree on communicators that it lacks.
void decline_agreements_of_freed();

/// Makes a communicator of the survivors, which has its groups once the request has completed.
/// Neither failures nor revocation make it fail.
pending_duplicate start_shrink(comm_state& comm);

/// Gives null for an intercommunicator whose remote group has no survivor.
std::shared_ptr<comm_state> shrink(comm_state& comm);

}  // namespace mpixx::detail
