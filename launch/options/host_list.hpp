// Lists of hosts, as command lines, host files and batch systems spell them.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "launch/placement/policy.hpp"

namespace mpixx::launch {

inline constexpr int most_ranks = 65536;

struct host_entry {
  std::string name;  ///< The name begins with `USER@` if a user was given.
  int slots = 1;
  int most = most_ranks;                    ///< This is Open MPI's `max_slots`.
  bool states_slots = true;                 ///< This is false for a bare name in a host file.
  std::optional<binding_policy> binding{};  ///< This is MPICH's `binding`.

  bool operator==(const host_entry&) const = default;
};

/// A host may stand in a list more than once.
using host_list = std::vector<host_entry>;

/// Reads `HOST[:SLOTS],...`, where a name may hold ranges, as in `node[01-04,09]`. An address of
/// IPv6 needs square brackets only before a count.
void add_hosts(host_list& hosts, std::string_view list);
/// Reads the lines of a host file. `origin` names the file in messages.
void add_host_lines(host_list& hosts, std::string_view lines, std::string_view origin);
void add_host_file(host_list& hosts, const std::string& path);

/// Each key is a name in lower case, and its value the name that stands for the same host.
using host_aliases = std::map<std::string, std::string>;

struct allocation {
  std::string_view batch_system;
  host_list hosts;
};

/// Gives the allocation of Slurm, PBS, LSF or Grid Engine, which is empty outside one.
allocation current_allocation();

}  // namespace mpixx::launch
