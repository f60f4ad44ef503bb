// The job that mpiexec is asked to run.
#pragma once

#include <chrono>
#include <map>
#include <string>
#include <vector>

#include "launch/options/host_list.hpp"
#include "launch/placement/binding.hpp"

namespace mpixx::launch {

using variables = std::map<std::string, std::string>;

/// One of the parts that `:` divides the command line into.
struct program_request {
  int ranks = 0;  ///< If the command line gives no count, this is 0 until the job is placed.
  host_list hosts;
  std::vector<std::string> command;
  std::string directory;  ///< An empty directory means mpiexec's own.
  variables environment;  ///< These variables are set on top of mpiexec's own.
};

struct job_request {
  std::vector<program_request> programs;
  bool drop_in = false;
  host_list hosts;  ///< These hosts serve the programs that name none.
  int ranks_per_host = 0;
  /// Each rank has an index into `host_names`, where "" is this machine.
  std::vector<int> host_of_rank;
  std::vector<std::string> host_names;
  binding policy = binding::share;
  bool label_output = false;
  bool spawned = false;  ///< A process of another job has spawned this one.
  /// Ranks may run on for this long after a forwarded signal that asks them to end.
  std::chrono::seconds grace{5};
  std::chrono::seconds timeout{0};  ///< A timeout of 0 means no limit.
  std::string timeline;             ///< This names the timeline's file, if one is wanted.

  [[nodiscard]] int size() const { return static_cast<int>(host_of_rank.size()); }
  /// Gives the number of the program that each rank runs.
  [[nodiscard]] std::vector<int> program_numbers() const {
    std::vector<int> numbers;
    for (int number = 0; const auto& program : programs)
      numbers.insert(numbers.end(), program.ranks, number++);
    return numbers;
  }
};

}  // namespace mpixx::launch
