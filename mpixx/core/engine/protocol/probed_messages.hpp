// Messages between a matched probe and their receive, which a revocation may come between.
#pragma once

#include <cstdint>

namespace mpixx::detail {

class peer;
class unexpected_message;

// For all of these the message's lane is held.

/// Takes a message out of matching, for a matched probe.
void take_for_probe(unexpected_message& message);

/// Gives the rendezvous request with this token, if a probe has it, and marks it as withdrawn.
unexpected_message* withdraw_probed(const peer& from, std::uint64_t token);

/// Comes before the receive of a probed message. False means that its sender has withdrawn it.
bool claim_probed(const unexpected_message& message);

}  // namespace mpixx::detail
