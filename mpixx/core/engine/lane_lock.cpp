// The slow sides of a lane's lock.
#include "mpixx/core/engine/lane_lock.hpp"

#include <linux/membarrier.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "mpixx/core/base/system/spin.hpp"

namespace mpixx::detail {
namespace {

bool membarrier(int command) noexcept { return ::syscall(SYS_membarrier, command, 0, 0) == 0; }

}  // namespace

// Registering takes microseconds before the process has a second thread, and milliseconds after.
lane_lock::lane_lock(std::atomic<bool>& inside)
    : inside_{inside}, biased_{membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED)} {}

void lane_lock::end_bias() noexcept {
  if (!biased()) return;
  lock();
  taken_.store(true, std::memory_order_relaxed);
  biased_.store(false, std::memory_order_release);  // Pairs with the acquires in `try_claim`.
  unlock();
}

template <class Condition>
void lane_lock::contend_until(Condition condition) noexcept {
  constexpr int spins_before_yield = 16;
  contenders_.fetch_add(1, std::memory_order_relaxed);
  for (int spins = 0; !condition(); ++spins) {
    if (spins < spins_before_yield) {
      spin_pause();
    } else {
      ::sched_yield();
    }
  }
  contenders_.fetch_sub(1, std::memory_order_relaxed);
}

void lane_lock::lock_spinning() noexcept {
  if (try_spin_lock()) return;
  contend_until([&] { return !taken_.load(std::memory_order_relaxed) && try_spin_lock(); });
}

void lane_lock::wait_for_helper() noexcept {
  contend_until([&] { return !claimed_.load(std::memory_order_acquire); });
}

bool lane_lock::try_claim() noexcept {
  if (inside_.load(std::memory_order_relaxed)) return false;
  if (!biased_.load(std::memory_order_acquire)) return try_spin_lock();
  claimed_.store(true, std::memory_order_seq_cst);
  if (membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED) && !inside_.load(std::memory_order_acquire) &&
      biased_.load(std::memory_order_acquire)) {
    return true;
  }
  claimed_.store(false, std::memory_order_release);
  return false;
}

void lane_lock::end_claim() noexcept {
  (biased() ? claimed_ : taken_).store(false, std::memory_order_release);
}

}  // namespace mpixx::detail
