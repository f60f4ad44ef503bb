// How an accumulate waits for another.
#include "mpixx/core/rma/target_locks.hpp"

#include <sched.h>

#include <algorithm>
#include <chrono>

#include "mpixx/core/base/system/spin.hpp"

namespace mpixx::detail {

// A change of holder moves the lines of the lock and of the data between cores, which takes as long
// as ten short accumulates. So a waiter backs off exponentially, and leaves both lines alone
// meanwhile. The clock times that, since a pause takes from 10 to 140 cycles by processor.
void accumulate_lock::lock_contended() noexcept {
  using clock = std::chrono::steady_clock;
  constexpr std::chrono::nanoseconds first_delay{500};
  constexpr std::chrono::nanoseconds longest_delay{2000};
  constexpr std::chrono::microseconds time_before_yielding{10};
  const clock::time_point began = clock::now();
  clock::time_point now = began;
  for (auto delay = first_delay;; delay = std::min(2 * delay, longest_delay)) {
    // The holder may have lost its core to this thread.
    if (now - began > time_before_yielding) ::sched_yield();
    for (const clock::time_point until = now + delay; now < until; now = clock::now()) spin_pause();
    if (!taken_.load(std::memory_order_relaxed) && try_lock()) return;
  }
}

}  // namespace mpixx::detail
