// One of the programs of a job to be spawned.
#pragma once

#include <string>
#include <vector>

#include "mpixx/detail/standard_library.hpp"
#include "mpixx/info.hpp"

namespace mpixx {

struct program {
  std::string command;
  detail::unchecked::vector<std::string> arguments{};
  int ranks = 1;
  info hints{};  ///< `wdir`, `path`, `host` and `env`.
};

}  // namespace mpixx
