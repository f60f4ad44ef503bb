// The part of a placed job that one host runs.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "launch/options/job_request.hpp"

namespace mpixx::launch {

struct host_share {
  int job_size = 0;
  binding policy = binding::share;
  std::vector<program_request> programs;
  std::vector<std::pair<int, int>> ranks;  ///< Each rank is paired with the number of its program.

  /// Tells the ranks the address at this end of a connection between two hosts, since it is known
  /// to work.
  void tell_address_of(int connection);
};

host_share share_of(const job_request& job, const std::string& host);

}  // namespace mpixx::launch
