// The job that mpiexec is asked to run.
#pragma once

#include <chrono>
#include <map>
#include <string>
#include <vector>

#include "launch/options/host_list.hpp"
#include "launch/output/output_style.hpp"
#include "launch/placement/policy.hpp"
#include "mpixx/core/boot/wire/network.hpp"

namespace mpixx::launch {

using variables = std::map<std::string, std::string>;

/// One of the parts that `:` divides the command line into.
struct program_request {
  int ranks = 0;  ///< If the command line gives no count, this is 0 until the job is placed.
  host_list hosts;
  std::vector<std::string> command;
  std::string directory;  ///< An empty directory means mpiexec's own.
  variables environment;  ///< These variables are set on top of mpiexec's own.
  /// Other hosts inherit only the variables in this list, unless it is empty or `*`.
  std::string passed_variables;
};

struct job_request {
  std::vector<program_request> programs;
  bool drop_in = false;
  host_list hosts;                ///< These hosts serve the programs that name none.
  std::string default_host_file;  ///< This file serves a job with no hosts and no allocation.
  allocation allocated;
  std::string own_allocated_name;  ///< This is empty unless the allocation holds this machine.
  host_aliases aliases;
  placement_policy placement;
  // `--verbose` shows these two.
  std::string origin_of_hosts;
  std::vector<std::string> placement_options;
  /// Each rank has an index into `host_names`, where "" is this machine.
  std::vector<int> host_of_rank;
  std::vector<std::string> host_names;
  std::vector<processors> processors_of_rank;  ///< A rank with no processors is not bound.
  output_style output;
  int input_rank = 0;  ///< With -1, no rank reads mpiexec's standard input.
  bool reports_bindings = false;
  bool reports_statuses = false;
  bool is_verbose = false;
  bool is_dry_run = false;
  bool knows_of_other_library = false;  ///< The user has been told that a program uses another MPI.
  bool spawned = false;                 ///< A process of another job has spawned this one.
  bool survives = false;                ///< The job goes on when some of its ranks fail.
  /// A spawned job may belong to the mpiexec that this line names, and not to its parent.
  std::string guardian;
  /// Ranks may run on for this long after a forwarded signal that asks them to end.
  std::chrono::seconds grace{5};
  std::chrono::seconds timeout{0};  ///< A timeout of 0 means no limit.
  std::string timeline;             ///< This names the timeline's file, if one is wanted.

  [[nodiscard]] int size() const { return static_cast<int>(host_of_rank.size()); }
  [[nodiscard]] std::string host_name_of(int rank) const {
    const std::string& name = host_names[host_of_rank[rank]];
    return name.empty() ? detail::host_name() : name;
  }
  /// Gives the number of the program that each rank runs.
  [[nodiscard]] std::vector<int> program_numbers() const {
    std::vector<int> numbers;
    for (int number = 0; const auto& program : programs)
      numbers.insert(numbers.end(), program.ranks, number++);
    return numbers;
  }
};

}  // namespace mpixx::launch
