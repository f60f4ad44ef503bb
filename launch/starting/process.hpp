// Starts the processes of ranks, in such a way that none can outlive mpiexec.
#pragma once

#include <sys/types.h>

#include <string>
#include <utility>

#include "launch/placement/machine.hpp"
#include "launch/starting/program.hpp"
#include "mpixx/core/base/system/descriptor.hpp"

namespace mpixx::launch {

/// Gives a pipe's end to read and its end to write, both closed on exec.
std::pair<detail::descriptor, detail::descriptor> make_pipe();

/// Raises the limit on descriptors as far as this many ranks and files of output need, or says
/// that it is too low.
void reserve_descriptors(int ranks, int files = 0);

/// A running rank, which leads a process group, and our ends of its connections.
struct rank_process {
  pid_t id = 0;
  detail::descriptor pmi;
  detail::descriptor output;
  detail::descriptor errors;
};

/// Every rank's process group holds the reading end of a pipe, the *lifeline*, whose other end is
/// here. When that end closes, even because mpiexec is killed, the kernel kills the groups. That
/// also ends a rank behind a wrapper script.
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
