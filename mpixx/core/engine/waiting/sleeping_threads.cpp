// Puts the program's threads to sleep, and wakes them.
#include "mpixx/core/engine/waiting/sleeping_threads.hpp"

#include <algorithm>

#include "mpixx/core/shm/doorbell.hpp"

namespace mpixx::detail {

// With a biased lock no other thread of the program needs the lane. The sleeper then keeps it, so
// that peers see this process as inside MPI, and leave its helper thread alone.
bool sleeping_threads::lead(lane_lock& held, const wake_sources& sources,
                            std::chrono::microseconds limit) {
  const std::uint32_t wakes = wake_count_.load(std::memory_order_relaxed);
  const bool shared = !held.biased();
  has_leader_ = true;
  ++count_;
  if (shared) held.unlock();
  sleeper_.sleep(sources, limit);
  if (shared) held.lock();
  has_leader_ = false;
  const bool was_woken = wake_count_.load(std::memory_order_relaxed) != wakes;
  if (!was_woken) --count_;
  return was_woken;
}

void sleeping_threads::follow(lane_lock& held) noexcept {
  const std::uint32_t wakes = wake_count_.load(std::memory_order_relaxed);
  ++count_;
  held.unlock();
  wake_count_.wait(wakes, std::memory_order_seq_cst);  // Pairs with the increment in `wake_all`.
  held.lock();
}

void sleeping_threads::wake_all() noexcept {
  count_ = 0;
  // libstdc++ makes no system call unless it sees a waiter. With a weaker order that look could
  // pass the increment, and a thread that is just going to sleep would never be woken.
  wake_count_.fetch_add(1, std::memory_order_seq_cst);
  wake_count_.notify_all();
  if (has_leader_) interrupt();
}

void sleeping_threads::interrupt() const noexcept { bell_.ring(); }

bool sleeping_threads::any_condition_holds() const noexcept {
  return std::ranges::any_of(conditions_, &shared_condition::holds);
}

}  // namespace mpixx::detail
