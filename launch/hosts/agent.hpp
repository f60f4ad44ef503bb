// `mpiexec --agent`, which runs a job's ranks on one host for the mpiexec that started it.
#pragma once

#include <span>
#include <string>

namespace mpixx::launch {

/// Gives the agent's exit status. Throws if it cannot reach that mpiexec.
int run_agent(std::span<const std::string> arguments);

}  // namespace mpixx::launch
