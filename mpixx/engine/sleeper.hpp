// Puts a thread to sleep in an Asio io_context until a transport has work, or a time has passed.
#pragma once

#include <chrono>
#include <memory>

#include "mpixx/transport/link.hpp"

namespace mpixx::detail {

/// Used by one thread at a time.
class sleeper {
 public:
  sleeper();
  ~sleeper();

  /// Sleeps for at most the shorter of `limit` and `sources.longest`.
  void sleep(const wake_sources& sources, std::chrono::microseconds limit);

 private:
  struct reactor;
  std::unique_ptr<reactor> reactor_;
};

}  // namespace mpixx::detail
