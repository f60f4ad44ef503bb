// Checks that the ranks of a communicator make the same collective calls, for MPIXX_CHECK.
//
// Each rank sends a digest of each call to the next rank, which compares it with its own whenever
// it has both. So nobody waits for the check. On an intercommunicator each rank hears from one of
// the other group. The lane is held throughout.
#pragma once

#include <cstdint>

#include "mpixx/comm/detail/comm_state.hpp"
#include "mpixx/comm/detail/descriptions.hpp"
#include "mpixx/core/engine/protocol/packets.hpp"

namespace mpixx::detail::collective {

/// `form` tells blocking, nonblocking and persistent calls apart.
void check_agreement(comm_state& comm, const description& what, std::uint8_t form);

void on_digest(peer& from, const packet_header& header, std::span<const std::byte> fields);

/// At the end of MPI: whether the rank before has made a call that this one has not.
void check_none_was_skipped();

}  // namespace mpixx::detail::collective
