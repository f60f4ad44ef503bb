// A rank's side of the deadlock report and of `mpiexec --status`; launch/reports/monitor.cpp has
// the other.
#pragma once

#include <string>

#include "mpixx/core/engine/lane.hpp"

namespace mpixx::detail {

/// Makes the lane's waiting threads tell the launcher of long waits, and answer its inquiries.
/// False if the launcher is not ours.
bool begin_witnessing(job& processes, lane& home);

/// As in "a message from rank 3 with tag 7", with the communicator unless it is MPI_COMM_WORLD.
std::string describe_message(const envelope& key);
/// As in "MPI_COMM_WORLD" or "a communicator of 4 ranks".
std::string describe_communicator(std::uint32_t context);

}  // namespace mpixx::detail
