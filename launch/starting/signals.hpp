// Turns the signals that mpiexec acts on into events that can be read.
#pragma once

#include <asio/io_context.hpp>
#include <asio/posix/stream_descriptor.hpp>
#include <functional>
#include <string>

namespace mpixx::launch {

/// Blocks the signals that mpiexec acts on, and reads them from a descriptor. With no handlers
/// installed, a child can safely share our memory until it calls exec. Make this before starting
/// any thread.
class signal_watch {
 public:
  signal_watch(asio::io_context& events, std::function<void(int number)> on_signal);

 private:
  void watch();

  asio::posix::stream_descriptor captured_;
  std::function<void(int)> on_signal_;
};

/// Names a signal, as in "SIGKILL (signal 9, Killed)".
std::string describe_signal(int number);

}  // namespace mpixx::launch
