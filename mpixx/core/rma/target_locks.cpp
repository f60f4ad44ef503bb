// How an accumulate waits for another.
#include "mpixx/core/rma/target_locks.hpp"

#include <sched.h>

#include <algorithm>
#include <chrono>

#include "mpixx/core/base/system/spin.hpp"
#include "mpixx/core/engine/lane.hpp"
#include "mpixx/core/shm/shared_memory.hpp"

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
    const bool is_long = now - began > time_before_yielding;
    // The holder may have lost its core to this thread.
    if (is_long) ::sched_yield();
    for (const clock::time_point until = now + delay; now < until; now = clock::now()) spin_pause();
    const int holder = holder_.load(std::memory_order_relaxed);
    const bool is_free =
        holder == 0 ||
        (is_long && lane::current->transports.local().control_block_of(holder - 1).has_died);
    if (is_free && take_from(holder)) return;
  }
}

}  // namespace mpixx::detail
