// Arranges that this process and those of other jobs hear of each other's end, under any launcher.
// wire/bulletin.hpp says how. Any thread may call these functions.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "mpixx/core/boot/job.hpp"
#include "mpixx/core/boot/wire/notice_log.hpp"
#include "mpixx/error.hpp"

namespace mpixx::detail {

/// Gives the address of our mpiexec's bulletin, or nothing under another launcher. If that cannot
/// be opened, it throws an error of the given class.
std::optional<std::string> launchers_bulletin(job& own, errc error_class);

/// Gives the address of the bulletin that speaks for this process.
std::string bulletin_of(job& own);

/// Returns when the departures that another job's bulletin names will reach this process. It throws
/// `errc::proc_failed` if that bulletin cannot be reached.
void follow_bulletin(job& own, std::uint32_t other_job, const std::string& address);

/// Makes a handler that passes notices on as departures. `own_job` is the id of this process's job.
notice_handler as_departures(departure_handler handler, std::uint32_t own_job);

/// Names the handler that hears of other jobs where our mpiexec does not pass their news on.
void watch_other_jobs(const departure_handler& handler);

/// Says on this process's own bulletin, if it has one, that it has left.
void close_own_bulletin() noexcept;

}  // namespace mpixx::detail
