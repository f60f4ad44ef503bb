// Reads mpiexec's command line.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "launch/options/job_request.hpp"

namespace mpixx::launch {

/// Gives nothing if the command line asked a question, such as `--help`, which is then answered.
std::optional<job_request> parse_command_line(std::span<const std::string> words);

/// Reads the command line that the library makes for a job that it spawns.
job_request parse_spawn_request(std::span<const std::string> words, const std::string& separator);

}  // namespace mpixx::launch
