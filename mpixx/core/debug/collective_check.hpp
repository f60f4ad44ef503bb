// Checks that the ranks of a communicator make the same collective calls, for MPIXX_CHECK.
//
// Each rank sends a summary of each call to the next rank, which compares it with its own once it
// has both, so no rank waits for the check. On an intercommunicator each rank hears from one rank
// of the other group. The lane is held throughout.
#pragma once

#include <cstdint>

#include "mpixx/comm/detail/descriptions.hpp"
#include "mpixx/core/comm/comm_state.hpp"
#include "mpixx/core/engine/protocol/packets.hpp"

namespace mpixx::detail::collective {

/// `form` tells blocking, nonblocking and persistent calls apart.
void check_collective_call(comm_state& comm, const description& what, std::uint8_t form);

void on_call_summary(peer& from, const packet_header& header, std::span<const std::byte> fields);

/// Checks, at the end of MPI, that the previous rank made no call that this rank left out.
void check_none_was_skipped();

}  // namespace mpixx::detail::collective
