// Lists of hosts, as command lines, host files and Slurm spell them.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace mpixx::launch {

inline constexpr int most_ranks = 65536;

struct host_entry {
  std::string name;  ///< With `USER@` before it, if a user was given.
  int slots = 1;
  int most = most_ranks;  ///< Open MPI's `max_slots`.

  bool operator==(const host_entry&) const = default;
};

/// A host may stand in it more than once.
using host_list = std::vector<host_entry>;

/// `HOST[:SLOTS],...`, where a name may hold ranges, as in `node[01-04,09]`.
void add_hosts(host_list& hosts, std::string_view list);
/// `origin` names the text in messages.
void add_host_lines(host_list& hosts, std::string_view lines, std::string_view origin);
void add_host_file(host_list& hosts, const std::string& path);

/// Empty outside an allocation of Slurm.
host_list allocated_hosts();

}  // namespace mpixx::launch
