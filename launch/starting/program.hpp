// Finds a program's file, and makes up its environment.
#pragma once

#include <stdexcept>
#include <string>
#include <vector>

#include "launch/options/job_request.hpp"

namespace mpixx::launch {

/// A program that cannot be run, with the exit status that a shell would give.
struct unrunnable : std::runtime_error {
  unrunnable(const std::string& text, int error_number);
  int status;
};

variables own_environment();

/// A program that has been found, ready to be started any number of times.
struct program {
  explicit program(const program_request& request);

  std::vector<std::string> command;
  std::string directory;
  variables environment;
  std::string path;
};

}  // namespace mpixx::launch
