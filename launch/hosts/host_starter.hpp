// Starts an agent on each other host of a job, through ssh or srun, and takes its connections.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "launch/options/job_request.hpp"
#include "launch/starting/process.hpp"
#include "mpixx/core/boot/wire/channel.hpp"

namespace mpixx::launch {

class host_starter {
 public:
  struct host {
    int index;                                     ///< This indexes the job's `host_names`.
    rank_process shell;                            ///< The shell is the process of ssh or srun.
    std::array<detail::descriptor, 3> channels{};  ///< This is indexed by `agent_channel`.
    std::string hardware{};  ///< This is the description of the host's `machine`.
    bool lost = false;
  };

  /// Returns when every agent has connected, and throws for the first that cannot. For a job on
  /// this machine alone it does nothing.
  explicit host_starter(const job_request& job);

  /// Gives a machine for each of the job's `host_names`.
  [[nodiscard]] std::vector<machine> machines() const;
  /// Gives the variables that a program's ranks on other hosts inherit from this process.
  [[nodiscard]] variables inherited(const program_request& program) const;
  /// Gives the shells a moment to end by themselves. They are killed with this object.
  void await_shells() const;

  std::vector<host> hosts;

 private:
  [[nodiscard]] std::vector<std::string> shell_command(const std::string& name) const;
  void start_shells(const std::string& port);
  void take_channel(detail::descriptor connection, detail::deadline end);
  void check_on(const host& late, bool overdue) const;

  const job_request& job_;
  bool through_srun_ = false;
  std::optional<process_starter> starter_;
};

}  // namespace mpixx::launch
