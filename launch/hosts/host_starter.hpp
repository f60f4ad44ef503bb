// Starts an agent on each other host of a job, and takes its connections.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "launch/hosts/invitation.hpp"
#include "launch/hosts/remote_launcher.hpp"
#include "launch/options/job_request.hpp"
#include "launch/starting/process.hpp"
#include "mpixx/core/boot/wire/channel.hpp"

namespace mpixx::launch {

/// Gives a word that is equal in two processes of one user which have one host, one network and one
/// root folder.
std::string host_identity();

class host_starter {
 public:
  struct host {
    int index;              ///< This indexes the job's `host_names`.
    std::string name;       ///< The launcher knows the host by this name.
    std::size_t shell = 0;  ///< This counts the launcher's processes, such as ssh or srun.
    std::array<detail::descriptor, 4> channels{};  ///< This is indexed by `agent_channel`.
    std::string hardware{};  ///< This is the description of the host's `machine`.
    std::string identity{};
    bool lost = false;
  };

  /// Returns when every agent has connected, and throws for the first that cannot. For a job on
  /// this machine alone it does nothing.
  explicit host_starter(const job_request& job);

  /// Gives the names that have led to the same host as an earlier one, or to this machine.
  [[nodiscard]] host_aliases aliases() const;
  /// Gives a machine for each of the job's `host_names`.
  [[nodiscard]] std::vector<machine> machines() const;
  /// Says whether an agent runs even this machine's ranks, as part of one step of Slurm.
  [[nodiscard]] bool has_agent_here() const { return has_agent_here_; }
  /// This may be called only if there are `hosts`.
  [[nodiscard]] const remote_launcher& launcher() const { return *launcher_; }
  /// Hangs up on the agents, and gives the shells a moment to end by themselves. They are killed
  /// with this object.
  void await_shells();

  std::vector<host> hosts;

 private:
  void list_hosts();
  void start_shells(const std::string& port, std::optional<invitation_file>& file);
  void start_shell(const std::vector<std::string>& command, const detail::descriptor& input);
  void take_channel(detail::descriptor connection, detail::deadline end);
  void check_on(const host& late, bool overdue) const;

  const job_request& job_;
  bool has_agent_here_ = false;
  std::optional<remote_launcher> launcher_;
  std::optional<process_starter> starter_;
  std::vector<rank_process> shells_;
};

}  // namespace mpixx::launch
