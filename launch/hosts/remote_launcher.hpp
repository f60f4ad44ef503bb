// The program through which mpiexec reaches other hosts: ssh, or a batch system's own.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "launch/options/job_request.hpp"

namespace mpixx::launch {

class remote_launcher {
 public:
  enum class method : std::uint8_t { ssh, srun, pbs_tmrsh, pbsdsh, blaunch, qrsh };
  using words = std::vector<std::string>;

  /// Chooses by MPIXX_LAUNCHER, and by the allocation that holds the job's hosts.
  explicit remote_launcher(const job_request& job);

  [[nodiscard]] std::string_view name() const;
  [[nodiscard]] const std::string& reason() const { return reason_; }
  /// Says whether one command starts the agents of all hosts, and else there is one for each.
  [[nodiscard]] bool starts_one_step() const { return method_ == method::srun; }
  /// Says whether an agent can be relied on to get the command's standard input.
  [[nodiscard]] bool passes_input() const;

  /// Gives the command that runs `agent` on the hosts, which are several only for one step.
  [[nodiscard]] words command(const words& hosts, const words& agent) const;

  /// Gives the variables that a program's ranks on other hosts inherit from this process.
  [[nodiscard]] variables inherited(const program_request& program) const;
  /// Says whether the batch system's own value of a variable, on another host, outranks ours.
  [[nodiscard]] bool is_set_for_each_host(const std::string& variable) const;

 private:
  void choose();
  [[nodiscard]] words step_command(const std::string& srun, const words& hosts) const;

  const job_request& job_;
  method method_ = method::ssh;
  std::string reason_;
};

}  // namespace mpixx::launch
