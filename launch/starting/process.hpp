// Starts the processes of ranks, in such a way that none can outlive mpiexec.
#pragma once

#include <sys/types.h>

#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "launch/options/job_request.hpp"
#include "launch/placement/binding.hpp"
#include "mpixx/core/base/system/descriptor.hpp"

namespace mpixx::launch {

/// A program that cannot be run, with the exit status that a shell would give.
struct unrunnable : std::runtime_error {
  unrunnable(const std::string& text, int error_number);
  int status;
};

/// The end to read and the end to write, both closed on exec.
std::pair<detail::descriptor, detail::descriptor> make_pipe();

/// Raises the limit on descriptors as far as this many ranks need, or says that it is too low.
void reserve_descriptors(int ranks);

variables own_environment();

/// A program that has been found, ready to be started any number of times.
struct program {
  explicit program(const program_request& request);

  std::vector<std::string> command;
  std::string directory;
  variables environment;
  std::string path;
};

/// A running rank, which leads a process group, and our ends of its connections.
struct rank_process {
  pid_t id = 0;
  detail::descriptor pmi;
  detail::descriptor output;
  detail::descriptor errors;
};

/// Every rank's process group holds a pipe whose other end is here. When that end closes, even by
/// our being killed, the kernel kills the groups: so also a rank behind a wrapper script.
class process_starter {
 public:
  process_starter();

  /// With `input` -1 the rank reads nothing; with no `cores` it is unbound.
  rank_process start(const program& what, const variables& more, int input,
                     const processors& cores);
  /// Kills whatever still runs in the ranks' process groups.
  void cut_lifeline() { lifeline_ = {}; }

 private:
  detail::descriptor no_input_;
  detail::descriptor lifeline_;
  std::string lifeline_path_;
};

}  // namespace mpixx::launch
