// Arranges that this process and those of other jobs hear of each other's end, under any launcher.
// wire/bulletin.hpp says how. Any thread may call these functions.
#pragma once

#include <cstdint>
#include <string>

#include "mpixx/core/boot/job.hpp"

namespace mpixx::detail {

/// Gives the address of the bulletin that speaks for this process.
std::string bulletin_of(job& own);

/// Returns when the departures that another job's bulletin names will reach this process. It throws
/// `errc::proc_failed` if that bulletin cannot be reached.
void follow_bulletin(job& own, std::uint32_t other_job, const std::string& address);

/// Names the handler that hears of other jobs where our mpiexec does not pass their news on.
void watch_other_jobs(const departure_handler& handler);

/// Says on this process's own bulletin, if it has one, that it has left.
void close_own_bulletin() noexcept;

}  // namespace mpixx::detail
