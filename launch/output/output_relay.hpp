// Carries the ranks' standard output and standard error to ours, or to files.
#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <memory>
#include <set>
#include <string>

#include "launch/options/job_request.hpp"
#include "mpixx/core/base/system/descriptor.hpp"

namespace mpixx::launch {

/// The relay works on a thread of its own. A reader that is slow, such as a pager, then holds up
/// the ranks that write, but never the handling of signals and failures.
class output_relay {
 public:
  /// Creates the files that the job asks for, and their folders.
  explicit output_relay(const job_request& job);
  /// Makes an agent's relay, which writes frames to `connection`. The connection stays the
  /// caller's.
  explicit output_relay(const detail::descriptor& connection);
  output_relay(const output_relay&) = delete;
  output_relay& operator=(const output_relay&) = delete;
  ~output_relay();

  static std::set<std::string> files_of(const job_request& job);

  /// Takes a rank's pipes, before `start`.
  void add(int rank, detail::descriptor output, detail::descriptor errors);
  /// Takes the connection on which an agent sends its ranks' output. `finish` awaits its end.
  void add_host(detail::descriptor connection);
  /// Ends an agent's connection from this side. Hosts count from 0, in the order of `add_host`.
  void drop_host(std::size_t number);
  void start();
  /// Waits up to `linger` for the pipes to close, passes on what they hold, and writes `report` to
  /// standard error. Then calls `done`, on the relay's thread, with whether any write failed.
  void finish(std::chrono::milliseconds linger, std::string report,
              std::function<void(bool lost_output)> done);

 private:
  class state;
  std::unique_ptr<state> state_;
};

}  // namespace mpixx::launch
