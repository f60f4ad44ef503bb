// The part of a placed job that one host runs.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "launch/options/job_request.hpp"

namespace mpixx::launch {

struct placed_rank {
  int rank = 0;
  int program = 0;
  processors bound;
};

struct host_share {
  int job_size = 0;
  int input_rank = 0;
  std::vector<program_request> programs;
  std::vector<placed_rank> ranks;
  bool survives = false;

  /// Tells the ranks the address at this end of a connection between two hosts, since it is known
  /// to work.
  void tell_address(const std::optional<detail::socket_address>& own);
};

host_share share_of(const job_request& job, const std::string& host);

}  // namespace mpixx::launch
