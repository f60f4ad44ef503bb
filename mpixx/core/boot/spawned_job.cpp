// Starts the mpiexec of a spawned job, and serves it until it ends.
#include "mpixx/core/boot/spawned_job.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <sched.h>
#include <spawn.h>
#include <sys/wait.h>

#include <atomic>
#include <cstring>
#include <filesystem>

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/base/settings.hpp"
#include "mpixx/core/base/strings.hpp"
#include "mpixx/core/base/system/descriptor.hpp"
#include "mpixx/core/boot/job.hpp"
#include "mpixx/core/boot/job_news.hpp"
#include "mpixx/core/boot/wire/channel.hpp"
#include "mpixx/core/boot/wire/name_table.hpp"
#include "mpixx/core/boot/wire/port.hpp"

namespace mpixx::detail {
namespace {

namespace fs = std::filesystem;
using words = std::vector<std::string>;

std::string find_mpiexec() {
  const std::string_view chosen = setting{"MPIXX_MPIEXEC"}.text();
  Dl_info library{};
  if (chosen != "installed" || ::dladdr(reinterpret_cast<void*>(find_mpiexec), &library) == 0) {
    return std::string{chosen};
  }
  std::error_code ignored;
  return fs::canonical(library.dli_fname, ignored).parent_path().parent_path() / "bin/mpiexec";
}

std::string find_command(const program& wanted) {
  for (const std::string& folder : words_of(wanted.hints.get("path").value_or(""), ":")) {
    const fs::path found = fs::path{folder} / wanted.command;
    if (::access(found.c_str(), X_OK) == 0) return fs::absolute(found);
  }
  return wanted.command;
}

/// Makes mpiexec's command line. The separator of programs is random, because an argument may be a
/// colon.
words command_line(std::span<const program> programs) {
  const std::string separator = random_hex(8);
  words line{find_mpiexec(), "--for-parent"};
  for (const program& each : programs) {
    line.insert(line.end(), {separator, "--bind-to", "none", "-n", std::to_string(each.ranks)});
    line.push_back(text("--host={}", each.hints.get("host").value_or("localhost")));
    if (const auto folder = each.hints.get("wdir")) line.push_back(text("--wdir={}", *folder));
    for (const std::string& assignment : words_of(each.hints.get("env").value_or(""), "\n")) {
      line.push_back("--env=" + assignment);
    }
    if (const auto handler = each.hints.get("mpi_initial_errhandler")) {
      line.push_back(text("--initial-errhandler={}", *handler));
    }
    line.insert(line.end(), {"--", find_command(each)});
    line.insert(line.end(), each.arguments.begin(), each.arguments.end());
  }
  return line;
}

/// Gives the value of `guardian_variable`, which is empty if the new job belongs to its parent.
std::string guardian_for(job& parent) {
  const auto address = parent.survives() ? launchers_bulletin(parent, errc::spawn) : std::nullopt;
  return address ? text("spawner={} address={}", parent.rank(), *address) : "";
}

/// Starts mpiexec. The port's name goes in the environment, since any user can read a command line.
/// mpiexec itself closes the other descriptors that it inherits.
pid_t launch(const words& line, const std::string& parent_port, const descriptor& its_socket,
             job& parent) {
  const std::string guardian = guardian_for(parent);
  // Random ids would collide among the 100,000 jobs that a task farm spawns.
  static std::atomic<std::uint32_t> next_id = random_word();
  words environment{text("{}={}", parent_port_variable, parent_port),
                    text("{}={}", job_id_variable, static_cast<std::int32_t>(next_id++))};
  if (!guardian.empty()) environment.push_back(text("{}={}", guardian_variable, guardian));
  for (char** entry = environ; *entry != nullptr; ++entry) environment.emplace_back(*entry);
  posix_spawn_file_actions_t files;
  ::posix_spawn_file_actions_init(&files);
  ::posix_spawn_file_actions_adddup2(&files, its_socket.get(), parent_socket_number);
  ::posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  // When a rank fails, its whole process group is killed.
  posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  if (!guardian.empty()) ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);

  // The children should not crowd onto the cores that a launcher has bound this rank to.
  cpu_set_t own{};
  cpu_set_t wider{};
  const bool widen = std::getenv("PMI_RANK") != nullptr &&
                     ::sched_getaffinity(0, sizeof own, &own) == 0 &&
                     ::sched_getaffinity(parent.launcher_process(), sizeof wider, &wider) == 0;
  if (widen) ::sched_setaffinity(0, sizeof wider, &wider);
  pid_t child = 0;
  const int failure = ::posix_spawn(&child, line[0].c_str(), &files, &attributes,
                                    c_strings(line).data(), c_strings(environment).data());
  if (widen) ::sched_setaffinity(0, sizeof own, &own);
  ::posix_spawn_file_actions_destroy(&files);
  ::posix_spawnattr_destroy(&attributes);
  if (failure != 0) {
    fail(errc::spawn, "cannot run {:?}: {}\n  MPIXX_MPIEXEC can say where mpixx's mpiexec is",
         line[0], std::strerror(failure));
  }
  return child;
}

std::string answer(job& parent, const pmi_message& request) try {
  return parent.request_name_service(request).line();
} catch (const error&) {
  return name_table::refusal_of(request);  // This process has left its own launcher.
}

spawn_outcome serve(job& parent, const pmi_socket& launcher, pid_t child) {
  spawn_outcome outcome;
  bool reported = false;
  try {
    for (;;) {
      const pmi_message request = launcher.receive();
      if (name_table::serves(request)) {
        static_cast<void>(launcher.send(answer(parent, request)));
        continue;
      }
      // A program that ignores SIGCHLD, or reaps every child, leaves us no exit status.
      reported = true;
      outcome.status = request.number("status");
      outcome.has_died = request.find("died") == "1";
      if (const auto cause = request.find("failure")) outcome.failure = from_hex(*cause);
    }
  } catch (const error&) {
    if (!reported) {
      outcome = {.status = parent.survives() ? 0 : 1,
                 .failure = "its mpiexec has been killed",
                 .has_died = parent.survives()};
    }
  }
  TEMP_FAILURE_RETRY(::waitpid(child, nullptr, 0));
  return outcome;
}

}  // namespace

library_thread start_job(job& parent, std::span<const program> programs,
                         const std::string& parent_port,
                         std::function<void(const spawn_outcome&)> ended) {
  auto [ours, its] = make_socket_pair("connect to a new job");
  const pid_t child = launch(command_line(programs), parent_port, its, parent);
  return {"mpixx-spawn", thread_role::working,
          [&parent, socket = std::move(ours), child, ended = std::move(ended)] {
            ended(serve(parent, pmi_socket{socket.get()}, child));
          }};
}

}  // namespace mpixx::detail
