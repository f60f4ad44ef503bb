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

/// One of the parts that `:` divides.
struct program_request {
  int ranks = 0;  ///< 0 until the job is placed, if the command line gives none
  host_list hosts;
  std::vector<std::string> command;
  std::string directory;  ///< empty for mpiexec's own
  variables environment;  ///< what is set beyond mpiexec's own
};

struct job_request {
  std::vector<program_request> programs;
  bool drop_in = false;
  host_list hosts;  ///< for programs that have none of their own
  int ranks_per_host = 0;
  /// Each rank's index in `host_names`, where "" is this machine.
  std::vector<int> host_of_rank;
  std::vector<std::string> host_names;
  binding policy = binding::share;
  bool label_output = false;
  bool spawned = false;  ///< by a process of another job
  /// How long ranks may run on after a forwarded signal that asks them to end.
  std::chrono::seconds grace{5};
  std::chrono::seconds timeout{0};  ///< 0 is none
  std::string timeline;             ///< the name of its file, if one is wanted

  [[nodiscard]] int size() const { return static_cast<int>(host_of_rank.size()); }
  /// Which program each rank runs.
  [[nodiscard]] std::vector<int> program_numbers() const {
    std::vector<int> numbers;
    for (int number = 0; const auto& program : programs)
      numbers.insert(numbers.end(), program.ranks, number++);
    return numbers;
  }
};

}  // namespace mpixx::launch
