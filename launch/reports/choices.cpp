// Puts mpiexec's own choices into words.
#include "launch/reports/choices.hpp"

#include <algorithm>

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/base/strings.hpp"

namespace mpixx::launch {

using detail::text;

std::string describe_launcher(const remote_launcher& launcher) {
  return text("mpiexec: launcher: {}{}, because {}\n", launcher.name(),
              launcher.starts_one_step() ? ", in one step" : "", launcher.reason());
}

std::string describe_hosts(const job_request& job) {
  std::vector<std::vector<int>> ranks(job.host_names.size());
  for (int rank = 0; const int host : job.host_of_rank) ranks[host].push_back(rank++);
  std::string lines = text("mpiexec: hosts: {}\n", job.origin_of_hosts);
  for (const std::vector<int>& own : ranks) {
    if (own.empty()) continue;
    lines += text("  {}: rank {}\n", job.host_name_of(own.front()), list_of(own));
  }
  for (const auto& [other, first] : job.aliases) {
    lines += text("  {} is another name of {}\n", other, first.empty() ? "this machine" : first);
  }
  return lines + text("mpiexec: placement: {}\n",
                      job.placement_options.empty()
                          ? "the default, in which hosts fill their slots in turn, and ranks get "
                            "equal shares of the cores if there are enough"
                          : detail::join_with(job.placement_options, " "));
}

}  // namespace mpixx::launch
