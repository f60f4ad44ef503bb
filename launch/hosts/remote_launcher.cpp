// Chooses a remote launcher, and knows each one's command line.
#include "launch/hosts/remote_launcher.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <set>

#include "launch/starting/program.hpp"
#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/base/settings.hpp"
#include "mpixx/core/base/strings.hpp"

namespace mpixx::launch {
namespace {

using detail::environment_value;
using detail::text;
using method = remote_launcher::method;
using words = remote_launcher::words;

struct known_launcher {
  std::string_view name;
  std::string_view batch_system;
};

/// This is indexed by `method`. PBS Professional and OpenPBS have pbs_tmrsh, and Torque has only a
/// pbsdsh, which unlike theirs takes a host's name.
constexpr auto launchers = std::to_array<known_launcher>({{"ssh", ""},
                                                          {"srun", "Slurm"},
                                                          {"pbs_tmrsh", "PBS"},
                                                          {"pbsdsh", "PBS"},
                                                          {"blaunch", "LSF"},
                                                          {"qrsh", "Grid Engine"}});

/// Variables whose names begin like these describe a host or a login, and not the job.
constexpr auto of_a_login = std::to_array<std::string_view>(
    {"HOST=", "HOSTNAME=", "DISPLAY=", "SSH_", "XDG_RUNTIME_DIR=", "XDG_SESSION_", "KRB5CCNAME="});
/// A batch system may give variables like these another value on each host.
constexpr auto of_a_task = std::to_array<std::string_view>(
    {"PBS_", "LSB_", "LSF_", "LS_JOBPID=", "SGE_", "QUEUE=", "TMPDIR=", "TMP=",
     "CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES=", "GPU_DEVICE_ORDINAL=", "ZE_AFFINITY_MASK="});

bool is_among(const std::string& variable, std::span<const std::string_view> starts) {
  return std::ranges::any_of(
      starts, [&](std::string_view start) { return (variable + '=').starts_with(start); });
}

/// Gives a launcher's file, or nothing. A job's PATH need not hold its batch system's commands.
std::string file_of(std::string_view name) {
  words folders = detail::words_of(environment_value("PATH"), ":");
  folders.insert(folders.end(),
                 {text("{}/bin/{}", environment_value("SGE_ROOT"), environment_value("ARC")),
                  text("{}/bin", environment_value("PBS_EXEC")),
                  text("{}/", environment_value("LSF_BINDIR"))});
  for (const std::filesystem::path folder : folders) {
    if (::access((folder / name).c_str(), X_OK) == 0) return folder / name;
  }
  return {};
}

/// Joins a command's words for a shell, which then gives way to the command.
std::string for_shell(const words& command) {
  std::string line = "exec";
  for (const std::string& word : command) {
    line += " '";
    for (const char each : word) line += each == '\'' ? "'\\''" : std::string{each};
    line += '\'';
  }
  return line;
}

words ssh_command() {
  words command = detail::words_of(detail::setting{"MPIXX_SSH"}.text(), " \t\r\n");
  if (command.empty()) command.emplace_back("ssh");
  // The user's options stand first, and in ssh the first value counts.
  if (std::filesystem::path{command[0]}.filename() == "ssh") {
    const auto seconds = std::max<long>(detail::host_timeout().count() / 3, 1);
    command.insert(command.end(),
                   {"-x", "-T", "-oBatchMode=yes", text("-oConnectTimeout={}", seconds)});
  }
  return command;
}

/// Gives the first of the hosts that the allocation lacks, or nothing. This machine does not count.
std::string first_outside(const allocation& granted, const words& hosts) {
  std::set<std::string_view> inside{""};
  for (const host_entry& each : granted.hosts) inside.insert(each.name);
  const auto found =
      std::ranges::find_if(hosts, [&](auto& each) { return !inside.contains(each); });
  return found != hosts.end() ? *found : "";
}

/// Gives `[TYPE:]COUNT` if a job of Slurm counts GPUs by task or in total, and each node has as
/// many.
std::string gpus_of_each_node(const host_list& nodes) {
  const std::string_view per_task = environment_value("SLURM_GPUS_PER_TASK");
  const std::string_view asked = per_task.empty() ? environment_value("SLURM_GPUS") : per_task;
  const std::string_view type = asked.substr(0, asked.rfind(':') + 1);
  const long count = detail::parse_integer(asked.substr(type.size())).value_or(0);
  if (count < 1 || nodes.empty() || type.find(',') != std::string_view::npos) return {};
  const long size = std::ssize(nodes);
  const bool is_even = per_task.empty()
                           ? count % size == 0
                           : std::ranges::count(nodes, nodes[0].slots, &host_entry::slots) == size;
  const long each = per_task.empty() ? count / size : count * nodes[0].slots;
  const long here =
      detail::parse_integer<long>(environment_value("SLURM_GPUS_ON_NODE")).value_or(each);
  return is_even && here == each ? text("{}{}", type, each) : "";
}

words operator+(words first, const words& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

}  // namespace

remote_launcher::remote_launcher(const job_request& job) : job_{job} {
  const std::string_view asked = detail::setting{"MPIXX_LAUNCHER"}.one_of(
      {"auto", "ssh", "srun", "pbs_tmrsh", "pbsdsh", "blaunch", "qrsh"});
  if (asked == "auto") {
    choose();
    return;
  }
  method_ = static_cast<method>(std::ranges::find(launchers, asked, &known_launcher::name) -
                                launchers.begin());
  reason_ = "MPIXX_LAUNCHER names it";
}

void remote_launcher::choose() {
  const std::string_view system = job_.allocated.batch_system;
  reason_ = "this is no job of a batch system";
  // Slurm may know a host by more names than the allocation's.
  if (std::getenv("SLURM_JOB_ID") != nullptr) {
    method_ = method::srun;
    reason_ = "this is a job of Slurm";
  }
  if (system.empty() || method_ == method::srun) return;
  if (const std::string host = first_outside(job_.allocated, job_.host_names); !host.empty()) {
    reason_ = text("{} has not allocated {}", system, host);
    return;
  }
  const auto* const own = std::ranges::find_if(launchers, [&](const known_launcher& each) {
    return each.batch_system == system && !file_of(each.name).empty();
  });
  if (own == launchers.end()) {
    reason_ = text("the launcher of {} is not on PATH", system);
    return;
  }
  method_ = static_cast<method>(own - launchers.begin());
  reason_ = text("this is a job of {}", system);
}

std::string_view remote_launcher::name() const { return launchers[static_cast<int>(method_)].name; }

// PBS starts a task with no input. LSF does not say what becomes of the input of several blaunch.
bool remote_launcher::passes_input() const {
  return method_ == method::ssh || method_ == method::srun || method_ == method::qrsh;
}

words remote_launcher::command(const words& hosts, const words& agent) const {
  if (method_ == method::ssh) return ssh_command() + words{hosts[0], for_shell(agent)};
  std::string file = file_of(name());
  if (file.empty()) file = name();
  switch (method_) {
    case method::pbs_tmrsh:
      return words{file, hosts[0]} + agent;
    case method::pbsdsh:
      return words{file, "-h", hosts[0], "--"} + agent;
    case method::blaunch:
      return {file, "-n", hosts[0], for_shell(agent)};
    case method::qrsh:
      return {file, "-inherit", hosts[0], for_shell(agent)};
    default:
      return step_command(file, hosts) + agent;
  }
}

// A step inherits the job's count of GPUs for each task, or their total, which would leave an agent
// with a part of its node's. So the step asks for each node's count. If that differs between nodes,
// it takes the job's own shape, and the tasks that are not needed end at once. A site's WaitTime
// would then end the others too, unless the step has a --wait of its own.
words remote_launcher::step_command(const std::string& srun, const words& hosts) const {
  words common{srun,
               "--overlap",
               "--whole",
               "--mpi=none",
               "--cpu-bind=none",
               "--export=ALL",
               "--input=all",
               text("--kill-on-bad-exit={:d}", !job_.survives),
               "--wait=0",
               "--quiet"};
  if (job_.survives) common.emplace_back("--no-kill");  // The step outlives a node that fails.
  const words one_on_each{text("--nodes={}", hosts.size()), text("--ntasks={}", hosts.size()),
                          "--ntasks-per-node=1", "--nodelist=" + detail::join_with(hosts, ",")};
  if (const std::string gpus = gpus_of_each_node(job_.allocated.hosts); !gpus.empty()) {
    // srun reads these variables as options, which would contradict ours.
    words cleared{"env"};
    for (const char* const variable :
         {"SLURM_GPUS", "SLURM_GPUS_PER_TASK", "SLURM_NTASKS_PER_GPU", "SLURM_TRES_PER_TASK"}) {
      cleared.insert(cleared.end(), {"-u", variable});
    }
    return cleared + common + one_on_each + words{"--gres=gpu:" + gpus, "--gpu-bind=none"};
  }
  const bool counts_gpus = !environment_value("SLURM_GPUS_PER_TASK").empty() ||
                           !environment_value("SLURM_GPUS").empty() ||
                           !environment_value("SLURM_NTASKS_PER_GPU").empty();
  const bool takes_own_shape = counts_gpus && first_outside(job_.allocated, hosts).empty();
  return common + (takes_own_shape ? words{"--gpu-bind=none"} : one_on_each);
}

// srun passes the environment on itself, and knows what differs between nodes.
variables remote_launcher::inherited(const program_request& program) const {
  variables all = method_ == method::srun ? variables{} : own_environment();
  const bool is_limited = !program.passed_variables.empty() && program.passed_variables != "*";
  const words passed = detail::words_of(program.passed_variables, ",");
  std::erase_if(all, [&](const auto& variable) {
    const std::string& name = variable.first;
    // The ranks of a job must agree on the library's settings.
    if (is_limited) return !name.starts_with("MPIXX_") && std::ranges::count(passed, name) == 0;
    return is_among(name, of_a_login);
  });
  return all;
}

bool remote_launcher::is_set_for_each_host(const std::string& variable) const {
  return method_ != method::ssh && is_among(variable, of_a_task);
}

}  // namespace mpixx::launch
