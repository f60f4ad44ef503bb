// An agent's command line holds this program's path and no secret. Its invitation leads it to our
// port, and all the rest comes over its connection.
#include "launch/hosts/host_starter.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <map>
#include <span>

#include "launch/hosts/frames.hpp"
#include "launch/options/text_file.hpp"
#include "launch/reports/choices.hpp"
#include "mpixx/core/base/fail.hpp"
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

std::string host_identity() {
  std::string boot;
  std::ifstream{"/proc/sys/kernel/random/boot_id"} >> boot;
  struct stat network{};
  ::stat("/proc/self/ns/net", &network);
  // Containers may share their host's network and name, and yet have other programs.
  struct stat root{};
  ::stat("/", &root);
  return detail::to_hex(text("{} {} {} {} {} {}", boot, network.st_ino, root.st_dev, root.st_ino,
                             ::geteuid(), detail::host_name()));
}

host_starter::host_starter(const job_request& job) : job_{job} {
  if (std::ranges::all_of(job.host_names, &std::string::empty)) return;
  launcher_.emplace(job);
  if (job.is_verbose) std::fputs(describe_launcher(*launcher_).c_str(), stderr);
  list_hosts();
  const detail::deadline end = clock::now() + detail::host_timeout();
  const detail::listening_port port{true};
  std::optional<invitation_file> file;
  start_shells(port.name() + (job.survives ? " survive=1" : ""), file);
  const auto is_late = [&](const host& each) {
    return !std::ranges::all_of(std::span{each.channels}.first(job.survives ? 4 : 3),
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
  const auto channel = static_cast<agent_channel>(hello.number("channel"));
  if (channel != agent_channel::input) detail::watch_for_silence(connection.get());
  if (channel == agent_channel::pulse) detail::watch_for_loss(connection.get());
  host& from = hosts.at(hello.number("host"));
  from.hardware += hello.at("machine");
  from.identity = hello.at("identity");
  from.channels.at(hello.number("channel")) = std::move(connection);
} catch (const error&) {  // NOLINT(bugprone-empty-catch): `check_on` names the host, and the cause.
}

// Slingshot lets only the processes of one step talk to each other, so that step has all ranks.
void host_starter::list_hosts() {
  for (int index = 0; index < std::ssize(job_.host_names); ++index) {
    const std::string& name = job_.host_names[index];
    if (!name.empty()) {
      hosts.push_back({index, name});
    } else if (launcher_->starts_one_step() && !job_.own_allocated_name.empty()) {
      hosts.push_back({index, job_.own_allocated_name});
      has_agent_here_ = true;
    }
  }
}

void host_starter::start_shells(const std::string& port, std::optional<invitation_file>& file) {
  starter_.emplace();
  const std::string self = std::filesystem::read_symlink("/proc/self/exe");
  if (launcher_->starts_one_step()) {
    std::vector<std::string> names(hosts.size());
    std::ranges::transform(hosts, names.begin(), &host::name);
    return start_shell(launcher_->command(names, {self, "--agent"}),
                       as_input(invitation_to_step(port, names)));
  }
  if (!launcher_->passes_input()) file.emplace(invitation_to(port));
  for (host& each : hosts) {
    each.shell = shells_.size();
    std::vector<std::string> agent{self, "--agent"};
    if (file) agent.insert(agent.end(), {file->path(), std::to_string(each.shell)});
    start_shell(launcher_->command({each.name}, agent),
                file ? detail::descriptor{} : as_input(invitation_to(port, each.shell)));
  }
}

void host_starter::start_shell(const std::vector<std::string>& command,
                               const detail::descriptor& input) {
  program_request shell;
  shell.command = command;
  shells_.push_back(starter_->start(program{shell}, {{"PMI_FD", "-1"}}, input.get(), {}));
  shells_.back().pmi = {};
}

void host_starter::check_on(const host& late, bool overdue) const {
  const rank_process& shell = shells_[late.shell];
  const bool is_gone = has_ended(shell, {});
  if (!is_gone && !overdue) return;
  detail::fail(
      errc::other, "cannot start ranks on {}: {}{}{}", late.name,
      is_gone ? text("{} has ended", launcher_->name())
              : text("no answer within {} s (MPIXX_HOST_TIMEOUT)", detail::host_timeout().count()),
      last_lines(shell.errors),
      launcher_->name() == "ssh" ? "" : "\n  MPIXX_LAUNCHER=ssh does without the batch system");
}

host_aliases host_starter::aliases() const {
  host_aliases found;
  if (hosts.empty()) return found;
  std::map<std::string, std::string> first_names;
  if (!launcher_->starts_one_step()) first_names[host_identity()] = "";
  for (const host& each : hosts) {
    const std::string& name = job_.host_names[each.index];
    const auto [first, is_new] = first_names.try_emplace(each.identity, name);
    if (!is_new) found[lower_case(name)] = first->second;
  }
  return found;
}

std::vector<machine> host_starter::machines() const {
  std::vector<machine> all(job_.host_names.size(), machine{});
  for (const host& each : hosts) all[each.index] = machine{each.hardware};
  return all;
}

void host_starter::await_shells() {
  std::vector<bool> is_lost(shells_.size());
  for (host& each : hosts) {
    each.channels = {};
    if (each.lost) is_lost[each.shell] = true;
  }
  const detail::deadline end = clock::now() + time_for_shells;
  for (std::size_t each = 0; each < shells_.size(); ++each) {
    if (!is_lost[each]) has_ended(shells_[each], end);
  }
}

}  // namespace mpixx::launch
