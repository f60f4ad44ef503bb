// A job that this process has started, under an mpiexec of its own.
//
// Spawning works alike under every launcher, and under none. A socket joins the parent and the new
// mpiexec: each notices the other's end by it, and the child's requests for published names go
// through it. But if the parent survives failures under our mpiexec, the new job belongs to that
// mpiexec, and outlives the parent (launch/starting/related_jobs.hpp).
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "mpixx/comm/program.hpp"
#include "mpixx/core/base/system/thread.hpp"

namespace mpixx::detail {

class job;

/// These variables give a spawned process its parent's port and its job's id.
inline constexpr const char* parent_port_variable = "MPIXX_PARENT_PORT";
inline constexpr const char* job_id_variable = "MPIXX_SPAWNED_AS";

struct spawn_outcome {
  int status = 0;
  std::optional<std::string> failure;  ///< This says why the job could not start, or was ended.
  bool has_died = false;               ///< That was the failure of a process.
};

/// Starts a job. The returned thread serves it, and calls `ended` when all its processes have gone.
[[nodiscard]] library_thread start_job(job& parent, std::span<const program> programs,
                                       const std::string& parent_port,
                                       std::function<void(const spawn_outcome&)> ended);

}  // namespace mpixx::detail
