// Deals processes out to hosts, has each host bind its own, and ranks them.
//
// Every policy becomes a list of hosts whose entries take their slots in turn, as often as needed.
#include "launch/placement/placement.hpp"

#include <algorithm>
#include <array>
#include <map>

#include "launch/options/text_file.hpp"
#include "launch/placement/binding.hpp"
#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/base/strings.hpp"
#include "mpixx/core/boot/wire/network.hpp"

namespace mpixx::launch {
namespace {

using detail::fail;
using detail::text;
using dealing = mapping_policy::dealing;
using order = ranking_policy::order;

/// Recognises this machine without resolving any name. Under another name, it is reached like
/// any other host, and then found to be an alias.
bool is_this_machine(const std::string& name) {
  if (const auto address = detail::parse_address(name)) return detail::is_own_address(*address);
  const std::string own = lower_case(detail::host_name());
  const std::string other = lower_case(name);
  return other == "localhost" || other == own || own.starts_with(other + '.') ||
         name == detail::environment_value("SLURMD_NODENAME");
}

/// Gives each host one name, which is "" for this machine. Letter case does not matter, and a name
/// of the allocation also stands for the same name with or without a domain.
class host_namer {
 public:
  explicit host_namer(const job_request& job) : aliases_{job.aliases} {
    for (const host_entry& each : job.allocated.hosts) {
      const std::string lower = lower_case(each.name);
      if (!detail::parse_address(lower)) allocated_.emplace(without_domain(lower), each.name);
    }
  }

  std::string of(const std::string& name) {
    const auto [known, fresh] = names_.try_emplace(lower_case(name));
    if (!fresh) return known->second;
    std::string found = as_allocated(name);
    if (is_this_machine(name) || is_this_machine(found)) found.clear();
    while (aliases_.contains(lower_case(found))) found = aliases_.at(lower_case(found));
    return known->second = found;
  }

 private:
  static std::string without_domain(const std::string& name) {
    return name.substr(0, name.find('.'));
  }

  [[nodiscard]] std::string as_allocated(const std::string& name) const {
    const std::string lower = lower_case(name);
    const std::string bare = without_domain(lower);
    const std::string* similar = nullptr;
    for (auto [each, end] = allocated_.equal_range(bare); each != end; ++each) {
      const std::string theirs = lower_case(each->second);
      if (theirs == lower) return each->second;
      if (similar == nullptr && (theirs == bare || lower == bare)) similar = &each->second;
    }
    return similar != nullptr ? *similar : name;
  }

  const host_aliases& aliases_;
  std::multimap<std::string, std::string> allocated_;
  std::map<std::string, std::string> names_;
};

/// Gives each host once, with the slots of all its entries.
host_list merged(const host_list& hosts) {
  host_list once;
  std::map<std::string, std::size_t> places;
  for (const host_entry& each : hosts) {
    const auto [place, fresh] = places.try_emplace(each.name, once.size());
    if (fresh) {
      once.push_back(each);
      continue;
    }
    host_entry& first = once[place->second];
    first.slots = std::min(first.slots + each.slots, most_ranks);
    first.most = std::min(first.most, each.most);
    first.states_slots = true;
  }
  return once;
}

/// Gives an entry for each slot, in which the hosts take turns.
host_list interleaved(const host_list& hosts) {
  host_list turns;
  for (host_list left = merged(hosts); !left.empty() && turns.size() < most_ranks;) {
    for (host_entry& each : left) {
      turns.emplace_back(each).slots = 1;
      --each.slots;
    }
    std::erase_if(left, [](const host_entry& each) { return each.slots == 0; });
  }
  return turns;
}

/// Gives an entry for each rank. The name `+nI` stands for the job's host number I.
host_list hosts_of_rank_file(const job_request& job) {
  const host_list listed = merged(job.hosts);
  host_list hosts;
  for (const rank_file_entry& each : job.placement.mapping.rank_file) {
    if (!each.host.starts_with("+n")) {
      add_hosts(hosts, each.host);
      continue;
    }
    const auto index = detail::parse_integer<std::size_t>(std::string_view{each.host}.substr(2));
    if (!index || *index >= std::max<std::size_t>(listed.size(), 1)) {
      fail(errc::arg, "the rank file names {:?}, but the job has {} hosts", each.host,
           listed.size());
    }
    add_hosts(hosts, listed.empty() ? "localhost" : listed[*index].name);
  }
  return hosts;
}

/// Gives the hosts of a program, with "" as the name of this machine.
host_list hosts_for(const job_request& job, const program_request& program, host_namer& names) {
  const mapping_policy& mapping = job.placement.mapping;
  host_list hosts = program.hosts.empty() ? job.hosts : program.hosts;
  if (hosts.empty()) hosts.push_back({.name = "localhost", .states_slots = false});
  if (!mapping.rank_file.empty()) hosts = hosts_of_rank_file(job);
  for (host_entry& each : hosts) each.name = names.of(each.name);
  if (mapping.avoids_this_machine) {
    std::erase_if(hosts, [](const host_entry& each) { return each.name.empty(); });
    if (hosts.empty())
      fail(errc::arg, "no rank may run on this machine, but there is no other host");
  }
  if (mapping.ranks_per_host != 0 || mapping.ranks_per_object != 0) hosts = merged(hosts);
  std::map<std::string, int> entries;
  for (const host_entry& each : hosts) ++entries[each.name];
  for (host_entry& each : hosts) {
    const int slots = mapping.hosts == dealing::by_entry ? 1 : mapping.ranks_per_host;
    if (slots != 0) each.slots = slots;
    each.states_slots |= slots != 0 || entries[each.name] > 1 || !mapping.is_explicit;
    if (mapping.stays_on_this_machine) each.name.clear();
  }
  return hosts;
}

bool counts_by_hardware(const job_request& job) {
  const mapping_policy& mapping = job.placement.mapping;
  return mapping.ranks_per_object != 0 || mapping.cpus_per_rank != 0 ||
         std::ranges::any_of(job.programs, [](const program_request& program) {
           return !std::ranges::all_of(program.hosts, &host_entry::states_slots);
         });
}

void fit_to_hardware(host_entry& host, const placement_policy& policy, int capacity) {
  const mapping_policy& mapping = policy.mapping;
  const bool is_fixed = mapping.ranks_per_object != 0;
  const bool needs_room =
      mapping.cpus_per_rank != 0 && policy.binding.how != binding_policy::method::none;
  if (is_fixed || !host.states_slots || (needs_room && capacity < host.slots)) {
    host.slots = std::clamp(capacity, 1, most_ranks);
  }
  if ((is_fixed || needs_room) && !mapping.oversubscribes.value_or(false)) {
    host.most = std::min(host.most, capacity);
  }
}

/// Numbers hosts in the order in which they are first asked for.
class host_numbers {
 public:
  explicit host_numbers(std::vector<std::string>& names) : names_{names} {
    for (const std::string& name : names) numbers_.emplace(name, numbers_.size());
  }

  int of(const std::string& name) {
    const auto [found, fresh] = numbers_.try_emplace(name, names_.size());
    if (fresh) names_.push_back(name);
    return found->second;
  }

 private:
  std::vector<std::string>& names_;
  std::map<std::string, int> numbers_;
};

class round_robin {
 public:
  explicit round_robin(job_request& job) : job_{job}, mapping_{job.placement.mapping} {}

  /// A program with the same hosts as the one before it goes on where that has stopped.
  void deal(program_request& program) {
    const bool takes_turns =
        mapping_.hosts == dealing::by_host || mapping_.hosts == dealing::balanced;
    if (auto hosts = takes_turns ? interleaved(program.hosts) : program.hosts; hosts != hosts_) {
      hosts_ = std::move(hosts);
      entry_ = taken_ = 0;
    }
    long slots = 0;
    for (const host_entry& each : merged(program.hosts)) {
      limits_[each.name] = mapping_.oversubscribes == false ? each.slots : most_ranks;
      slots += std::min(each.slots, each.most);
    }
    const long count = program.ranks != 0          ? program.ranks
                       : job_.programs.size() == 1 ? std::max(slots, 1L)
                                                   : 1;
    if (job_.size() + count > most_ranks) {
      fail(errc::arg, "a job may have at most {} ranks", most_ranks);
    }
    program.ranks = static_cast<int>(count);
    for (long left = count; left > 0; --left) job_.host_of_rank.push_back(numbers_.of(next_host()));
  }

 private:
  const std::string& next_host() {
    for (std::size_t passed = 0; passed <= hosts_.size(); ++passed) {
      const host_entry& host = hosts_[entry_];
      if (taken_ < host.slots && loads_[host.name] < std::min(host.most, limits_[host.name])) {
        ++taken_;
        ++loads_[host.name];
        return host.name;
      }
      entry_ = (entry_ + 1) % hosts_.size();
      taken_ = 0;
    }
    fail(errc::arg, "the hosts have room for {} ranks only, by their {}", job_.size(),
         mapping_.oversubscribes == false ? "slots, which may not be oversubscribed"
         : mapping_.ranks_per_object + mapping_.cpus_per_rank != 0
             ? "max_slots and --map-by; --oversubscribe lifts the second limit"
             : "max_slots");
  }

  job_request& job_;
  const mapping_policy& mapping_;
  host_numbers numbers_{job_.host_names};
  host_list hosts_;
  std::size_t entry_ = 0;
  int taken_ = 0;
  std::map<std::string, int> loads_;
  std::map<std::string, int> limits_;
};

void deal(job_request& job) {
  round_robin hosts{job};
  for (program_request& program : job.programs) hosts.deal(program);
  const auto& rank_file = job.placement.mapping.rank_file;
  if (!rank_file.empty() && job.size() > std::ssize(rank_file)) {
    fail(errc::arg, "the rank file has no line for rank {}", rank_file.size());
  }
}

struct process {
  int host = 0;
  seat place;
  std::array<int, 3> sort_key{};
};

/// Runs a step for one host, and names that host in its errors.
template <class Step>
auto on_host(const std::string& name, const Step& step) try {
  return step();
} catch (const error& problem) {
  if (name.empty()) throw;
  fail(errc::arg, "on {}: {}", name, problem.what());
}

std::vector<process> bound_processes(const job_request& job, std::span<const machine> machines) {
  std::vector<process> processes(job.size());
  std::vector<std::vector<int>> dealt(machines.size());
  for (int index = 0; const int host : job.host_of_rank) {
    processes[index].host = host;
    dealt[host].push_back(index++);
  }
  std::map<std::string, binding_policy> own_bindings;
  for (const program_request& program : job.programs) {
    for (const host_entry& each : program.hosts) {
      if (each.binding) own_bindings.emplace(each.name, *each.binding);
    }
  }
  const auto& rank_file = job.placement.mapping.rank_file;
  for (std::size_t host = 0; host < machines.size(); ++host) {
    if (dealt[host].empty()) continue;
    on_host(job.host_names[host], [&] {
      if (!rank_file.empty()) {
        if (job.placement.binding.how == binding_policy::method::none) return;
        for (const int rank : dealt[host]) {
          processes[rank].place.bound =
              processors_of(machines[host], job.placement.cpu_level(), rank_file[rank].cpus);
        }
        return;
      }
      placement_policy policy = job.placement;
      if (const auto own = own_bindings.find(job.host_names[host]); own != own_bindings.end()) {
        policy.binding = own->second;
      }
      auto seats = seats_on(machines[host], policy, std::ssize(dealt[host]));
      for (auto seat = seats.begin(); const int index : dealt[host]) {
        processes[index].place = std::move(*seat++);
      }
    });
  }
  return processes;
}

/// Puts the processes of one program into the order of their ranks.
void rank(std::span<process> processes, order how) {
  std::map<int, int> host_turns;
  std::map<std::pair<int, int>, int> object_turns;
  for (process& each : processes) {
    const int host = each.host;
    const int object = each.place.object;
    const int turn = object_turns[{host, object}]++;
    if (how == order::by_slot) each.sort_key = {host};
    if (how == order::by_host) each.sort_key = {host_turns[host]++, host};
    if (how == order::fill) each.sort_key = {host, object};
    if (how == order::cycle) each.sort_key = {host, turn, object};
    if (how == order::span) each.sort_key = {turn, host, object};
  }
  std::ranges::stable_sort(processes, {}, &process::sort_key);
}

/// Names the objects of a level that hold some of these processors.
std::string objects_around(const processors& bound, const machine& hardware, level kind) {
  return text("{} {}", name_of(kind), list_of(touching(hardware.objects(kind), bound)));
}

void read_allocation(job_request& job) try {
  job.allocated = current_allocation();
  for (const host_entry& each : job.allocated.hosts) {
    if (is_this_machine(each.name)) job.own_allocated_name = each.name;
  }
} catch (const error&) {
  // A job with hosts of its own can do without. Only a job's first host has the batch system's
  // file.
  if (job.hosts.empty()) throw;
}

}  // namespace

void choose_hosts(job_request& job) {
  if (job.hosts.empty()) job.hosts = job.programs.front().hosts;
  read_allocation(job);
  if (!job.hosts.empty() || !job.placement.mapping.rank_file.empty()) {
    job.origin_of_hosts = "those that the command line names";
  } else if (!job.allocated.hosts.empty()) {
    job.origin_of_hosts = text("the allocation of {}", job.allocated.batch_system);
  } else {
    job.origin_of_hosts = job.default_host_file.empty()
                              ? "this machine, as none are named"
                              : text("those of {:?}", job.default_host_file);
  }
  if (job.hosts.empty()) job.hosts = job.allocated.hosts;
  if (job.hosts.empty() && !job.default_host_file.empty()) {
    add_host_file(job.hosts, job.default_host_file);
  }
  host_namer names{job};
  for (program_request& program : job.programs) program.hosts = hosts_for(job, program, names);
  if (!counts_by_hardware(job)) return deal(job);
  host_numbers numbers{job.host_names};
  for (const program_request& program : job.programs) {
    for (const host_entry& each : program.hosts) numbers.of(each.name);
  }
}

void place_ranks(job_request& job, std::span<const machine> machines) {
  const placement_policy& policy = job.placement;
  if (counts_by_hardware(job)) {
    std::map<std::string, int> capacities;
    for (std::size_t host = 0; const std::string& name : job.host_names) {
      capacities[name] = on_host(name, [&] { return capacity_of(machines[host++], policy); });
    }
    for (program_request& program : job.programs) {
      for (host_entry& each : program.hosts) fit_to_hardware(each, policy, capacities[each.name]);
    }
    deal(job);
  }
  std::vector<process> processes = bound_processes(job, machines);
  const bool is_balanced =
      policy.mapping.hosts == dealing::balanced && policy.ranking.how == order::as_mapped;
  for (std::size_t first = 0; const program_request& program : job.programs) {
    rank(std::span{processes}.subspan(first, program.ranks),
         is_balanced ? order::by_slot : policy.ranking.how);
    first += program.ranks;
  }
  // Each host's share copies the programs, and needs no lists of hosts.
  for (program_request& program : job.programs) program.hosts = {};
  job.host_of_rank.clear();
  for (process& each : processes) {
    job.host_of_rank.push_back(each.host);
    job.processors_of_rank.push_back(std::move(each.place.bound));
  }
}

std::string placement_report(const job_request& job, std::span<const machine> machines) {
  std::string lines;
  for (int rank = 0; rank < job.size(); ++rank) {
    const machine& hardware = machines[job.host_of_rank[rank]];
    const processors& bound = job.processors_of_rank[rank];
    lines += text("mpiexec: rank {} on {} is {}\n", rank, job.host_name_of(rank),
                  bound.empty() ? "not bound"
                                : text("bound to processor {} ({}, {})", list_of(bound),
                                       objects_around(bound, hardware, level::package),
                                       objects_around(bound, hardware, level::core)));
  }
  return lines;
}

}  // namespace mpixx::launch
