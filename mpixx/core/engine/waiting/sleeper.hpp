// Puts a thread to sleep until its doorbell rings, the network has work, or a time has passed.
#pragma once

#include <chrono>
#include <cstdint>
#include <memory>

#include "mpixx/core/transport/link.hpp"

namespace mpixx::detail {

class doorbell;

/// Used by one thread at a time.
class sleeper {
 public:
  explicit sleeper(doorbell& bell) noexcept;
  ~sleeper();

  /// Sleeps for at most the shorter of `limit` and `sources.longest`. It returns at once if the
  /// bell has rung since the last sleep.
  void sleep(const wake_sources& sources, std::chrono::microseconds limit);
  /// Ends the thread, and closes the descriptors, that sleeping on a network has needed.
  void release_resources() noexcept;

 private:
  class reactor;

  void sleep_on_network(const wake_sources& sources, std::chrono::microseconds limit);

  doorbell& bell_;
  std::uint32_t rings_heard_ = 0;
  std::unique_ptr<reactor> reactor_;  ///< Made for the first sleep that has a descriptor to watch.
};

}  // namespace mpixx::detail
