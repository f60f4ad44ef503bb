// Ends the sends and receives that a failure or a revocation keeps from completing.
#pragma once

namespace mpixx::detail {

class lane;
class unexpected_message;

// For all of these the lane is held, and no packet is being handled.

/// Takes the packets that failed processes have left behind, before they are given up.
void take_last_packets(lane& main);

/// Gives up the peers that `lane::faults` knows to have failed, and ends every pending transfer
/// that has an obstacle.
void interrupt_transfers(lane& engine);

/// Drops an eager message that nobody will receive, and credits its sender. A rendezvous request
/// stays until its sender withdraws it.
void discard(unexpected_message& message);

}  // namespace mpixx::detail
