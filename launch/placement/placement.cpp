// Deals ranks out to hosts: each entry of a list takes its slots in turn, as often as needed.
#include "launch/placement/placement.hpp"

#include <sys/socket.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <set>

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/boot/wire/network.hpp"

namespace mpixx::launch {
namespace {

using detail::fail;

/// No name is looked up. This machine under another name is reached like any host.
bool is_this_machine(const std::string& name) {
  if (const auto address = detail::parse_address(name)) return detail::is_own_address(*address);
  const std::string own = detail::host_name();
  const char* const node = std::getenv("SLURMD_NODENAME");
  return name == "localhost" || name == own || own.starts_with(name + '.') ||
         (node != nullptr && name == node);
}

class dealer {
 public:
  explicit dealer(job_request& job) : job_{job} {}

  /// A program with the same hosts as the one before it goes on where that has stopped.
  void deal(program_request& program, host_list hosts) {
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
  dealer ranks{job};
  for (program_request& program : job.programs) {
    ranks.deal(program, program.hosts.empty() ? job.hosts : program.hosts);
  }
}

void host_share::tell_address_of(int connection) {
  sockaddr_in own{};
  socklen_t size = sizeof own;
  ::getsockname(connection, reinterpret_cast<sockaddr*>(&own), &size);
  if (own.sin_family != AF_INET) return;
  for (program_request& program : programs) {
    program.environment[detail::host_address_variable] = detail::to_text(own.sin_addr);
  }
}

host_share share_of(const job_request& job, const std::string& host) {
  host_share share{job.size(), job.policy, job.programs, {}};
  const auto index = std::ranges::find(job.host_names, host) - job.host_names.begin();
  for (int rank = 0; const int number : job.program_numbers()) {
    if (job.host_of_rank[rank] == index) share.ranks.emplace_back(rank, number);
    ++rank;
  }
  return share;
}

}  // namespace mpixx::launch
