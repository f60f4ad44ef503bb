// A rank's side of the deadlock report and of `mpiexec --status`. The launcher's side is in
// launch/reports/monitor.cpp.
#pragma once

#include <string>

#include "mpixx/core/engine/lane.hpp"

namespace mpixx::detail {

/// Makes the lane's waiting threads tell the launcher of long waits, and answer its inquiries.
/// Returns false if the launcher is not mpixx's own.
bool start_wait_reports(job& processes, lane& engine);

/// Returns text like "a message from rank 3 with tag 7", naming any communicator but the world.
std::string describe_message(const envelope& key);
/// Returns text like "MPI_COMM_WORLD" or "a communicator of 4 ranks".
std::string describe_communicator(std::uint32_t context);

}  // namespace mpixx::detail
