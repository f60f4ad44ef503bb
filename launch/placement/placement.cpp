// Deals ranks out to hosts: each entry of a list takes its slots in turn, as often as needed.
#include "launch/placement/placement.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/base/strings.hpp"
#include "mpixx/core/boot/wire/network.hpp"

namespace mpixx::launch {
namespace {

using detail::fail;

/// Recognises this machine without resolving any name. Under another name, it is reached like any
/// other host.
bool is_this_machine(const std::string& name) {
  if (const auto address = detail::parse_address(name)) return detail::is_own_address(*address);
  const std::string own = detail::host_name();
  return name == "localhost" || name == own || own.starts_with(name + '.') ||
         name == detail::environment_value("SLURMD_NODENAME");
}

class round_robin {
 public:
  explicit round_robin(job_request& job) : job_{job} {}

  /// A program with the same hosts as the one before it goes on where that has stopped.
  void place(program_request& program, host_list hosts) {
    if (hosts.empty()) hosts.push_back({.name = "localhost"});
    if (job_.ranks_per_host != 0) {
      std::set<std::string> seen;
      std::erase_if(hosts, [&](const host_entry& each) { return !seen.insert(each.name).second; });
      for (host_entry& each : hosts) each.slots = job_.ranks_per_host;
    }
    if (hosts != hosts_) {
      hosts_ = std::move(hosts);
      entry_ = taken_ = 0;
    }
    // A list of this machine alone leaves the default at one rank, which scripts rely on.
    const bool fills = job_.programs.size() == 1 &&
                       (job_.ranks_per_host != 0 ||
                        !std::ranges::all_of(hosts_, is_this_machine, &host_entry::name));
    long count = program.ranks != 0 ? program.ranks : fills ? 0 : 1;
    if (count == 0) {
      for (const host_entry& each : hosts_) count += each.slots;
    }
    if (job_.size() + count > most_ranks) {
      fail(errc::arg, "a job may have at most {} ranks", most_ranks);
    }
    program.ranks = static_cast<int>(count);
    while (count-- > 0) job_.host_of_rank.push_back(next_host());
  }

 private:
  int next_host() {
    for (std::size_t passed = 0; passed <= hosts_.size(); ++passed) {
      const host_entry& host = hosts_[entry_];
      const int index = index_of(host.name);
      if (taken_ < host.slots && loads_[index] < host.most) {
        ++taken_;
        ++loads_[index];
        return index;
      }
      entry_ = (entry_ + 1) % hosts_.size();
      taken_ = 0;
    }
    fail(errc::arg, "the hosts' max_slots leave room for {} ranks only", job_.size());
  }

  int index_of(const std::string& name) {
    if (const auto found = indices_.find(name); found != indices_.end()) return found->second;
    const std::string known_as = is_this_machine(name) ? "" : name;
    const auto [found, fresh] = indices_.try_emplace(known_as, job_.host_names.size());
    if (fresh) job_.host_names.push_back(known_as);
    loads_.resize(job_.host_names.size());
    return indices_[name] = found->second;
  }

  job_request& job_;
  host_list hosts_;
  std::size_t entry_ = 0;
  int taken_ = 0;
  std::map<std::string, int> indices_;
  std::vector<int> loads_;
};

}  // namespace

void place_job(job_request& job) {
  if (job.hosts.empty()) job.hosts = job.programs.front().hosts;
  if (job.hosts.empty()) job.hosts = allocated_hosts();
  round_robin ranks{job};
  for (program_request& program : job.programs) {
    ranks.place(program, program.hosts.empty() ? job.hosts : program.hosts);
  }
}

}  // namespace mpixx::launch
