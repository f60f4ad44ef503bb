// Starts the processes of ranks, in such a way that none can outlive mpiexec.
#include "launch/starting/process.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/base/strings.hpp"
#include "mpixx/core/base/system/limits.hpp"
#include "mpixx/core/boot/wire/channel.hpp"

namespace mpixx::launch {
namespace {

using detail::c_strings;
using detail::descriptor;
using detail::fail_system;
using detail::text;

std::vector<std::string> assignments(variables environment, const variables& more, int pmi) {
  environment["PMI_FD"] = std::to_string(pmi);
  for (const auto& [name, value] : more) environment[name] = value;
  std::vector<std::string> lines;
  for (const auto& [name, value] : environment) lines.push_back(name + '=' + value);
  return lines;
}

/// All that the child needs, made beforehand: it shares our memory, and may only call the kernel.
struct child_plan {
  const program* what;
  std::vector<char*> arguments;
  std::vector<char*> environment;
  std::array<int, 3> standard_streams;
  int pmi;
  const char* lifeline;
  cpu_set_t cores{};
  pid_t parent = ::getpid();
  volatile int failure = 0;  ///< The child writes its `errno` here.
};

void die_with_parent(const child_plan& plan) {
  ::setpgid(0, 0);
  // The pipe is opened anew, because the signal's target belongs to the open file and not to the
  // pipe.
  const int lifeline = ::open(plan.lifeline, O_RDONLY | O_NONBLOCK);
  ::fcntl(lifeline, F_SETOWN, -::getpid());
  ::fcntl(lifeline, F_SETSIG, SIGKILL);
  ::fcntl(lifeline, F_SETFL, O_ASYNC);
  // The death signal covers a rank that closes its descriptors, and a machine with no /proc.
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (::getppid() != plan.parent) ::_exit(1);
}

[[noreturn, gnu::noinline]] void become_rank(child_plan& plan) {
  die_with_parent(plan);
  for (int stream = 0; stream < 3; ++stream) ::dup2(plan.standard_streams[stream], stream);
  ::fcntl(plan.pmi, F_SETFD, 0);
  if (CPU_COUNT(&plan.cores) > 0) ::sched_setaffinity(0, sizeof plan.cores, &plan.cores);
  const sigset_t no_signals{};
  ::sigprocmask(SIG_SETMASK, &no_signals, nullptr);
  if (plan.what->directory.empty() || ::chdir(plan.what->directory.c_str()) == 0) {
    ::execvpe(plan.what->path.c_str(), plan.arguments.data(), plan.environment.data());
  }
  plan.failure = errno;
  ::_exit(1);
}

/// posix_spawn can set neither affinity nor a death signal, and fork would copy our page tables.
[[gnu::noinline]] pid_t spawn(child_plan& plan) {
  const pid_t child = ::vfork();  // NOLINT(bugprone-unsafe-functions)
  if (child == 0) become_rank(plan);
  return child;
}

}  // namespace

std::pair<descriptor, descriptor> make_pipe() {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) fail_system("make a pipe");
  return {descriptor{ends[0]}, descriptor{ends[1]}};
}

void reserve_descriptors(int ranks, int files) {
  const rlim_t needed = (3 * static_cast<rlim_t>(ranks)) + files + 24;
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  if (limit.rlim_max < needed) {
    detail::fail(errc::other,
                 "{} ranks need {} file descriptors, but the limit is {}; raise it with ulimit -n",
                 ranks, needed, limit.rlim_max);
  }
  // The margin is for descriptors that we inherited.
  detail::raise_soft_limit(RLIMIT_NOFILE, needed + 256);
}

process_starter::process_starter()
    : no_input_{make_pipe().first},
      lifeline_{make_pipe().second},
      lifeline_path_{text("/proc/self/fd/{}", lifeline_.get())} {}

rank_process process_starter::start(const program& what, const variables& more, int input,
                                    const processors& cores) {
  auto [our_pmi, its_pmi] = detail::make_socket_pair("connect to a new process");
  auto [our_output, its_output] = make_pipe();
  auto [our_errors, its_errors] = make_pipe();

  const auto environment = assignments(what.environment, more, its_pmi.get());
  child_plan plan{
      .what = &what,
      .arguments = c_strings(what.command),
      .environment = c_strings(environment),
      .standard_streams = {input < 0 ? no_input_.get() : input, its_output.get(), its_errors.get()},
      .pmi = its_pmi.get(),
      .lifeline = lifeline_path_.c_str()};
  for (const int processor : cores) CPU_SET(processor, &plan.cores);

  const pid_t child = spawn(plan);
  if (child < 0) fail_system("start another process (see ulimit -u)");
  if (plan.failure != 0) {
    // The file was there a moment ago, so the missing file is its interpreter or loader.
    const char* which = plan.failure == ENOENT ? "the interpreter or loader of " : "";
    throw unrunnable{text("cannot run {}{:?}", which, what.command.front()), plan.failure};
  }
  return {child, std::move(our_pmi), std::move(our_output), std::move(our_errors)};
}

}  // namespace mpixx::launch
