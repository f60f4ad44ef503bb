// Ends the sends and receives that a failure or a revocation keeps from completing.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

namespace mpixx::detail {

class lane;
class operation;
class unexpected_message;

/// This is set with `lane::faults`. It only spares a look at the lane, so it is relaxed.
extern std::atomic<bool> has_seen_fault;

/// Waits as `wait_for` does, but only until this process knows of any failure or revocation. It
/// says whether the operation is done. The caller will then wait for `later` more. The lane is not
/// held.
bool wait_unless_faults(const operation& awaited, std::size_t later);
/// Throws the error that has stalled an operation, if there is one. The lane is not held.
void throw_if_stalled(const operation& pending);

/// Fails a blocking call that involves no other process, if its communicator has been revoked. The
/// lane is not held.
void throw_if_revoked(lane& main, std::uint32_t context);

// For all that follows the lane is held, and no packet is being handled.

/// Revokes the communicator that has this context. core/fault sets it.
extern void (*revoke_context)(std::uint32_t context);

/// Takes the packets that failed processes have left behind, before they are given up.
void take_last_packets(lane& main);

/// Gives up the peers that `lane::faults` knows to have failed, and ends every pending transfer
/// that has an obstacle.
void interrupt_transfers(lane& engine);

/// Drops an eager message that nobody will receive, and credits its sender. A rendezvous request
/// stays until its sender withdraws it.
void discard(unexpected_message& message);

}  // namespace mpixx::detail
