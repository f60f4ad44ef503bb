// mpiexec's entry point.
#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

#include <cstdio>
#include <exception>
#include <string>
#include <vector>

#include "launch/hosts/agent.hpp"
#include "launch/options/options.hpp"
#include "launch/starting/parent_link.hpp"
#include "launch/starting/program.hpp"
#include "launch/starting/supervisor.hpp"
#include "mpixx/core/base/strings.hpp"

namespace {

/// Opens /dev/null for each closed standard stream, whose number one of our pipes would otherwise
/// get.
void open_standard_streams() {
  for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; ++stream) {
    if (::fcntl(stream, F_GETFD) < 0) ::open("/dev/null", O_RDWR);
  }
}

/// Closes what a spawning program has left open, so that the children hold none of its files or
/// pipes. posix_spawn can do that only from glibc 2.34 on.
void close_inherited_descriptors() {
  DIR* const listing = ::opendir("/proc/self/fd");
  if (listing == nullptr) return;
  while (const dirent* const entry = ::readdir(listing)) {
    const int number = mpixx::detail::parse_integer(entry->d_name).value_or(0);
    if (number > mpixx::detail::parent_socket_number && number != ::dirfd(listing)) ::close(number);
  }
  ::closedir(listing);
}

int complain(const std::exception& problem, int status) {
  std::fprintf(stderr, "mpiexec: %s\n", problem.what());
  return status;
}

/// `mpiexec --for-parent SEPARATOR ...` is how the library spawns a job. A failure to start is an
/// error of the parent's call, which its program may handle.
int run_for_parent(std::span<const std::string> words) {
  close_inherited_descriptors();
  const mpixx::launch::parent_link parent;
  try {
    return mpixx::launch::run_job(mpixx::launch::parse_spawn_request(words.subspan(1), words[0]));
  } catch (const std::exception& problem) {
    parent.report(1, problem.what());
    return 1;
  }
}

}  // namespace

int main(int count, char** words) try {
  open_standard_streams();
  const std::vector<std::string> arguments(words + 1, words + count);
  if (count > 1 && arguments[0] == "--agent")
    return mpixx::launch::run_agent(std::span{arguments}.subspan(1));
  if (count > 2 && arguments[0] == "--for-parent")
    return run_for_parent(std::span{arguments}.subspan(1));
  auto request = mpixx::launch::parse_command_line(arguments);
  return request ? mpixx::launch::run_job(*request) : 0;
} catch (const mpixx::launch::unrunnable& problem) {
  return complain(problem, problem.status);
} catch (const std::exception& problem) {
  return complain(problem, 1);
}
