// What a command line asks of the three steps of placement, in whichever launcher's spelling.
//
//   mapping  gives each process a host, and a hardware object there
//   binding  gives it processors in or around that object
//   ranking  numbers the processes of each program
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "launch/placement/machine.hpp"

namespace mpixx::launch {

/// A *CPU* is a core, or a hardware thread if the policy says so. CPUs and packages count from 0 in
/// hwloc's logical order, among those that the job may use.
struct cpu_list {
  std::optional<int> package;  ///< With a package, `cpus` count within it.
  std::vector<int> cpus;       ///< An empty list means all.
};

struct rank_file_entry {
  std::string host;
  std::vector<cpu_list> cpus;
};

struct mapping_policy {
  enum class dealing : std::uint8_t {
    by_slot,   ///< Each entry of the host list takes all its slots in its turn.
    by_host,   ///< Each host that has a free slot takes one process in its turn.
    balanced,  ///< Hosts get as many processes as `by_host` gives them, with adjacent ranks.
    by_entry,  ///< Each entry takes one process, whatever its slots.
  };

  dealing hosts = dealing::by_slot;
  int ranks_per_host = 0;  ///< Unless it is 0, this replaces each host's slots.
  bool avoids_this_machine = false;
  bool stays_on_this_machine = false;
  /// Unless this is set, slots may be exceeded, but the room for `cpus_per_rank` may not.
  std::optional<bool> oversubscribes;
  /// `--map-by` was given, so Open MPI's defaults hold: a host whose slots are not stated has one
  /// for each CPU, and a rank is bound to the object that it is mapped to.
  bool is_explicit = false;

  level kind = level::host;
  int group = 1;             ///< This many adjacent objects count as one.
  int ranks_per_object = 0;  ///< With 0, the objects take one process each in turn.
  bool bunches = false;      ///< Each object's processes are adjacent, and do not take turns.
  int cpus_per_rank = 0;
  bool counts_hwthreads = false;
  std::vector<int> cpu_set;  ///< Unless this is empty, the job uses no other CPUs of a host.
  std::vector<rank_file_entry> rank_file;
};

struct binding_policy {
  enum class method : std::uint8_t {
    automatic,  ///< The mapping decides between `objects` and `share`.
    share,      ///< Each rank gets an equal share of the CPUs, which leaves room for its threads.
    objects,    ///< Each rank gets the `count` objects of `kind` that have the fewest ranks.
    listed,     ///< A host's ranks take `lists` in turn, or else one processor each.
    ordered,    ///< A host's ranks take the CPUs of the mapping's `cpu_set` in turn.
    none,
  };

  method how = method::automatic;
  level kind = level::core;
  int count = 1;
  std::vector<processors> lists;

  bool operator==(const binding_policy&) const = default;
};

struct ranking_policy {
  enum class order : std::uint8_t {
    as_mapped,
    by_slot,  ///< Each host's ranks are adjacent.
    by_host,  ///< Hosts take one rank each in turn.
    fill,     ///< Each object's ranks are adjacent.
    cycle,    ///< A host's objects take one rank each in turn, and then the next host's do.
    span,     ///< The objects of all hosts take one rank each in turn.
  };

  order how = order::as_mapped;
  std::optional<level> kind;  ///< Without a level, the objects are those of the mapping.
};

struct placement_policy {
  mapping_policy mapping;
  binding_policy binding;
  ranking_policy ranking;

  [[nodiscard]] level cpu_level() const {
    const bool threads = mapping.counts_hwthreads ||
                         (mapping.is_explicit && mapping.kind == level::hwthread) ||
                         binding.kind == level::hwthread;
    return threads ? level::hwthread : level::core;
  }
};

}  // namespace mpixx::launch
