// The part of an operation that a program reads in line, so that testing a request costs no call.
#pragma once

#include <atomic>

namespace mpixx::detail {

class operation;

class request_state {
 public:
  /// Acquires what `operation::complete` released, so the data may then be used without the lane.
  [[nodiscard]] bool done() const noexcept { return done_.load(std::memory_order_acquire); }

  bool active = true;  ///< False for a persistent operation between its runs.

 protected:
  constexpr explicit request_state(bool done = false) noexcept : done_{done} {}

  std::atomic<bool> done_;
};

/// The state that all sends share that were complete as soon as they started.
extern request_state& finished_send_state;

/// Flushes such sends, which a network link may hold back until the program waits for one.
void send_batched();

}  // namespace mpixx::detail
