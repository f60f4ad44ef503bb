// Picks one host's ranks out of a job.
#include "launch/placement/host_share.hpp"

#include <algorithm>

#include "mpixx/core/boot/wire/network.hpp"

namespace mpixx::launch {

void host_share::tell_address(const std::optional<detail::socket_address>& own) {
  if (!own) return;
  for (program_request& program : programs) {
    program.environment[detail::host_address_variable] = detail::to_text(own->host);
  }
}

host_share share_of(const job_request& job, const std::string& host) {
  host_share share{job.size(), job.input_rank, job.programs, {}, job.survives};
  const auto index = std::ranges::find(job.host_names, host) - job.host_names.begin();
  for (int rank = 0; const int number : job.program_numbers()) {
    if (job.host_of_rank[rank] == index) {
      share.ranks.push_back({rank, number, job.processors_of_rank[rank]});
    }
    ++rank;
  }
  return share;
}

}  // namespace mpixx::launch
