// One of the programs of a job to be spawned.
#pragma once

#include <string>
#include <vector>

#include "mpixx/detail/standard_library.hpp"
#include "mpixx/info.hpp"

namespace mpixx {

/// A command for `communicator::spawn`, with its arguments and the number of ranks that run it.
struct program {
  std::string command;
  detail::unchecked::vector<std::string> arguments{};
  int ranks = 1;
  info hints{};  ///< The keys `wdir`, `path`, `host` and `env` have an effect.
};

}  // namespace mpixx
