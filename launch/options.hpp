// What mpiexec's command line asks for.
#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "launch/binding.hpp"

namespace mpixx::launch {

using variables = std::map<std::string, std::string>;

/// One of the parts that `:` divides.
struct program_request {
  int ranks = 1;
  std::vector<std::string> command;
  std::string directory;  ///< empty for mpiexec's own
  variables environment;  ///< what is set beyond mpiexec's own
};

struct job_request {
  std::vector<program_request> programs;
  bool drop_in = false;
  binding policy = binding::share;
  bool label_output = false;
  bool spawned = false;  ///< by a process of another job
  /// How long ranks may run on after a forwarded signal that asks them to end.
  std::chrono::seconds grace{5};

  [[nodiscard]] int size() const;
};

/// Gives nothing if the command line asked a question, such as `--help`, which is then answered.
std::optional<job_request> parse_command_line(std::span<const std::string> words,
                                              const std::string& separator = ":");

}  // namespace mpixx::launch
