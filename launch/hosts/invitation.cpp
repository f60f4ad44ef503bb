// Writes and reads invitations.
#include "launch/hosts/invitation.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "launch/options/text_file.hpp"
#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/boot/wire/channel.hpp"
#include "mpixx/core/boot/wire/network.hpp"

namespace mpixx::launch {
namespace {

using detail::descriptor;
using detail::text;

bool write_line(const descriptor& file, const std::string& invitation) {
  const std::string line = invitation + '\n';
  return file && ::pwrite(file.get(), line.data(), line.size(), 0) == std::ssize(line);
}

std::optional<std::size_t> own_place_in(std::string_view list) {
  if (detail::environment_value("SLURM_LOCALID") != "0") return std::nullopt;
  const std::string names = lower_case(list);
  const std::vector<std::string_view> nodes = detail::parts_of(names, ',');
  for (const std::string& own :
       {std::string{detail::environment_value("SLURMD_NODENAME")}, detail::host_name()}) {
    const auto found = std::ranges::find(nodes, lower_case(own));
    if (found != nodes.end()) return found - nodes.begin();
  }
  return std::nullopt;
}

constexpr std::array ending_signals{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
std::atomic<const char*> file_to_remove;

void remove_file_and_end(int number) {
  ::unlink(file_to_remove);
  std::signal(number, SIG_DFL);
  ::kill(::getpid(), number);
}

/// A signal that has another action, such as being ignored under nohup, keeps that.
void replace_action(sighandler_t before, sighandler_t after) {
  for (const int number : ending_signals) {
    struct sigaction present{};
    ::sigaction(number, nullptr, &present);
    if (present.sa_handler == before) std::signal(number, after);
  }
}

}  // namespace

std::string invitation_to(const std::string& port, std::optional<std::size_t> host) {
  return text("port={} timeout={}{}", port, detail::host_timeout().count(),
              host ? text(" host={}", *host) : "");
}

std::string invitation_to_step(const std::string& port, std::span<const std::string> nodes) {
  return invitation_to(port) + " nodes=" + detail::join_with({nodes.begin(), nodes.end()}, ",");
}

descriptor as_input(const std::string& invitation) {
  descriptor file = detail::make_machine_memory();
  if (!write_line(file, invitation)) detail::fail_system("write to a file in memory");
  return file;
}

invitation_file::invitation_file(const std::string& invitation)
    : path_{text("{}/.mpixx-XXXXXX", detail::environment_value("HOME"))} {
  const descriptor file{::mkostemp(path_.data(), O_CLOEXEC)};
  if (file) {
    file_to_remove = path_.c_str();
    replace_action(SIG_DFL, remove_file_and_end);
  }
  if (write_line(file, invitation) && ::fsync(file.get()) == 0) return;
  const int cause = errno;
  if (file) remove();
  errno = cause;
  detail::fail_system(
      text("write {:?} for the other hosts (MPIXX_LAUNCHER=ssh needs no such file)", path_));
}

void invitation_file::remove() const {
  ::unlink(path_.c_str());
  replace_action(remove_file_and_end, SIG_DFL);
}

std::optional<detail::pmi_message> read_invitation(std::span<const std::string> arguments) {
  std::string line;
  if (arguments.size() == 2) {
    line = read_text_file(arguments[0],
                          text("{:?} on {}, which must share the home folder with mpiexec's host",
                               arguments[0], detail::host_name()));
    line = text("{} host={}", line.substr(0, line.find('\n')), arguments[1]);
  } else {
    for (int next = 0; (next = std::getchar()) != EOF && next != '\n';) {
      line += static_cast<char>(next);
    }
  }
  if (!line.starts_with("port=")) {
    detail::fail(errc::other, "--agent is for mpiexec's own use, and needs its standard input");
  }
  detail::pmi_message invitation{line};
  if (invitation.find("host")) return invitation;
  const auto place = own_place_in(invitation.at("nodes"));
  if (!place) return std::nullopt;
  return detail::pmi_message{text("{} host={}", line, *place)};
}

}  // namespace mpixx::launch
