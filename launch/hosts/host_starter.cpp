// An agent's command line holds only this program's path. The name of our port, which is the secret
// that admits it, comes on its standard input, and all the rest over its connection.
#include "launch/hosts/host_starter.hpp"

#include <fcntl.h>

#include <algorithm>
#include <filesystem>
#include <span>

#include "launch/hosts/frames.hpp"
#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/base/settings.hpp"
#include "mpixx/core/base/strings.hpp"
#include "mpixx/core/boot/wire/network.hpp"
#include "mpixx/core/boot/wire/port.hpp"
#include "mpixx/core/boot/wire/protocol.hpp"

namespace mpixx::launch {
namespace {

using namespace std::chrono_literals;
using clock = std::chrono::steady_clock;
using detail::text;

constexpr auto time_between_checks = 100ms;
constexpr auto time_for_shells = 2s;
/// Variables whose names begin like these describe a host or a login, and not the job.
constexpr std::array<std::string_view, 7> host_variables{
    "HOST=", "HOSTNAME=", "DISPLAY=", "SSH_", "XDG_RUNTIME_DIR=", "XDG_SESSION_", "KRB5CCNAME="};

std::string quoted_for_shell(const std::string& word) {
  std::string quoted = "'";
  for (const char each : word) quoted += each == '\'' ? "'\\''" : std::string{each};
  return quoted + '\'';
}

/// Gives the last lines that a shell has written. A login's banner may stand before them.
std::string last_lines(const detail::descriptor& pipe) {
  std::string said(65536, '\0');
  ::fcntl(pipe.get(), F_SETFL, O_NONBLOCK);
  said.resize(std::max<ssize_t>(::read(pipe.get(), said.data(), said.size()), 0));
  const std::vector<std::string> lines = detail::words_of(said, "\r\n");
  std::string last;
  for (const std::string& line : std::span{lines}.last(std::min<std::size_t>(lines.size(), 4))) {
    last += "\n  " + line;
  }
  return last;
}

/// Detects a shell's end by the end of its output, which works whoever reaps the process.
bool has_ended(const rank_process& shell, detail::deadline end) {
  return detail::await_socket(shell.output.get(), 0, end);
}

}  // namespace

host_starter::host_starter(const job_request& job) : job_{job} {
  if (std::ranges::all_of(job.host_names, &std::string::empty)) return;
  const auto launcher = detail::setting{"MPIXX_LAUNCHER"}.one_of({"auto", "ssh", "srun"});
  through_srun_ = launcher == "auto" ? std::getenv("SLURM_JOB_ID") != nullptr : launcher == "srun";
  const detail::deadline end = clock::now() + detail::host_timeout();
  const detail::listening_port port{true};
  start_shells(port.name());
  const auto is_late = [](const host& each) {
    return !std::ranges::all_of(each.channels,
                                [](const detail::descriptor& channel) { return bool{channel}; });
  };
  for (detail::deadline check = clock::now(); std::ranges::any_of(hosts, is_late);) {
    if (detail::descriptor connection = port.accept(check)) {
      take_channel(std::move(connection), end);
      continue;
    }
    for (const host& each : hosts) {
      if (is_late(each)) check_on(each, check > end);
    }
    check = clock::now() + time_between_checks;
  }
}

void host_starter::take_channel(detail::descriptor connection, detail::deadline end) try {
  const detail::pmi_message hello{detail::exchange_messages(connection.get(), "", end)};
  // Input may stand still for as long as its reader likes.
  if (hello.number("channel") != static_cast<int>(agent_channel::input)) {
    detail::watch_for_silence(connection.get());
  }
  host& from = hosts.at(hello.number("host"));
  from.hardware += hello.at("machine");
  from.channels.at(hello.number("channel")) = std::move(connection);
} catch (const error&) {  // NOLINT(bugprone-empty-catch): `check_on` names the host, and the cause.
}

std::vector<std::string> host_starter::shell_command(const std::string& name) const {
  const std::string self = std::filesystem::read_symlink("/proc/self/exe");
  if (through_srun_) {
    return {"srun",      "--nodes=1",    "--ntasks=1",         "--ntasks-per-node=1",
            "--overlap", "--whole",      "--mpi=none",         "--cpu-bind=none",
            "--quiet",   "--export=ALL", "--nodelist=" + name, self,
            "--agent"};
  }
  auto command = detail::words_of(detail::setting{"MPIXX_SSH"}.text(), " \t\r\n");
  if (command.empty()) command.emplace_back("ssh");
  // The user's options stand first, and in ssh the first value counts.
  if (std::filesystem::path{command[0]}.filename() == "ssh") {
    const auto seconds = std::max<long>(detail::host_timeout().count() / 3, 1);
    command.insert(command.end(),
                   {"-x", "-T", "-oBatchMode=yes", text("-oConnectTimeout={}", seconds)});
  }
  command.insert(command.end(), {name, text("exec {} --agent", quoted_for_shell(self))});
  return command;
}

void host_starter::start_shells(const std::string& port) {
  starter_.emplace();
  for (int index = 0; index < std::ssize(job_.host_names); ++index) {
    if (job_.host_names[index].empty()) continue;
    const auto [input, our_end] = make_pipe();
    const std::string line =
        text("port={} host={} timeout={}\n", port, hosts.size(), detail::host_timeout().count());
    if (::write(our_end.get(), line.data(), line.size()) < 0) detail::fail_system("write a pipe");
    program_request shell;
    shell.command = shell_command(job_.host_names[index]);
    hosts.push_back({index, starter_->start(program{shell}, {{"PMI_FD", "-1"}}, input.get(), {})});
    hosts.back().shell.pmi = {};
  }
}

void host_starter::check_on(const host& late, bool overdue) const {
  const std::string& name = job_.host_names[late.index];
  if (has_ended(late.shell, {})) {
    detail::fail(errc::other, "cannot start ranks on {}: {} has ended{}", name,
                 shell_command(name)[0], last_lines(late.shell.errors));
  }
  if (overdue) {
    detail::fail(errc::other,
                 "cannot start ranks on {}: no answer within {} s (MPIXX_HOST_TIMEOUT){}", name,
                 detail::host_timeout().count(), last_lines(late.shell.errors));
  }
}

std::vector<machine> host_starter::machines() const {
  std::vector<machine> all(job_.host_names.size(), machine{});
  for (const host& each : hosts) all[each.index] = machine{each.hardware};
  return all;
}

// srun passes the environment on itself, and knows what differs between nodes.
variables host_starter::inherited(const program_request& program) const {
  variables all = through_srun_ ? variables{} : own_environment();
  const bool is_limited = !program.passed_variables.empty() && program.passed_variables != "*";
  const std::vector<std::string> passed = detail::words_of(program.passed_variables, ",");
  std::erase_if(all, [&](const auto& variable) {
    const std::string& name = variable.first;
    // The ranks of a job must agree on the library's settings.
    if (is_limited) return !name.starts_with("MPIXX_") && std::ranges::count(passed, name) == 0;
    return std::ranges::any_of(
        host_variables, [&](std::string_view start) { return (name + '=').starts_with(start); });
  });
  return all;
}

void host_starter::await_shells() const {
  const detail::deadline end = clock::now() + time_for_shells;
  for (const host& each : hosts) {
    if (!each.lost) has_ended(each.shell, end);
  }
}

}  // namespace mpixx::launch
