// Who owns a lane: one of the program's threads, or the helper thread.
//
// While only one thread of the program calls MPI at a time, the lock is biased: that thread takes
// it with a plain store and load, and the helper pays for both sides' fence with membarrier.
// Otherwise it is a spin lock, taken with one atomic instruction.
#pragma once

#include <atomic>

namespace mpixx::detail {

class lane_lock {
 public:
  /// `inside` is in shared memory, where other processes see whether this one is in an MPI call.
  explicit lane_lock(std::atomic<bool>& inside);

  [[nodiscard]] bool biased() const noexcept { return biased_.load(std::memory_order_relaxed); }
  /// Lets several threads of the program call at once. The lock is not held.
  void end_bias() noexcept;

  void lock() noexcept {
    if (!biased()) [[unlikely]] {
      lock_spinning();
    }
    inside_.store(true, std::memory_order_relaxed);
    // The membarrier in `try_claim` turns this into a full fence when it matters.
    std::atomic_signal_fence(std::memory_order_seq_cst);
    // Pairs with the release in `end_claim`.
    if (claimed_.load(std::memory_order_acquire)) [[unlikely]] {
      wait_for_helper();
    }
  }

  /// Only once the bias has ended.
  bool try_lock() noexcept {
    if (taken_.load(std::memory_order_relaxed) || !try_spin_lock()) return false;
    inside_.store(true, std::memory_order_relaxed);
    return true;
  }

  void unlock() noexcept {
    // Pairs with the acquire in `try_claim`.
    inside_.store(false, std::memory_order_release);
    // Pairs with the exchange in `try_spin_lock`.
    if (!biased()) [[unlikely]] {
      taken_.store(false, std::memory_order_release);
    }
  }

  /// Whether a thread of the program is waiting for the lock.
  [[nodiscard]] bool contended() const noexcept {
    return contenders_.load(std::memory_order_relaxed) != 0;
  }

  /// The helper thread's side.
  bool try_claim() noexcept;
  void end_claim() noexcept;

 private:
  bool try_spin_lock() noexcept { return !taken_.exchange(true, std::memory_order_acquire); }
  void lock_spinning() noexcept;
  void wait_for_helper() noexcept;
  template <class Condition>
  void contend_until(Condition condition) noexcept;

  std::atomic<bool>& inside_;
  std::atomic<bool> biased_;
  std::atomic<bool> claimed_ = false;
  std::atomic<bool> taken_ = false;
  std::atomic<int> contenders_ = 0;
};

}  // namespace mpixx::detail
