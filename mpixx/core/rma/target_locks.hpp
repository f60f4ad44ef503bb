// The two locks of one rank's part of a window. They lie in shared memory if that part does.
#pragma once

#include <atomic>
#include <cstdint>

#include "mpixx/window/kinds.hpp"

namespace mpixx::detail {

/// Every accumulate holds this lock while it reads and writes, whichever process or thread runs it.
/// That makes elements of any size and alignment atomic, and leaves long accumulates vectorised.
/// A waiter takes over the lock of a holder that has died.
class accumulate_lock {
 public:
  /// Sets how this process names itself as a holder. It comes before any window is used.
  static void name_holder(int job_rank) noexcept {
    own_name.store(job_rank + 1, std::memory_order_relaxed);
  }

  void lock() noexcept {
    if (!take_from(0)) [[unlikely]] {
      lock_contended();
    }
  }
  void unlock() noexcept { holder_.store(0, std::memory_order_release); }

 private:
  // Pairs with the release in `unlock`.
  bool take_from(int holder) noexcept {
    return holder_.compare_exchange_strong(holder, own_name.load(std::memory_order_relaxed),
                                           std::memory_order_acquire, std::memory_order_relaxed);
  }
  [[gnu::cold]] void lock_contended() noexcept;

  static inline std::atomic<int> own_name = 0;
  std::atomic<int> holder_;  ///< The holder's rank in the job plus one, or 0.
};

/// MPI_Win_lock's lock. An origin that has it mapped takes it directly if it is free and has no
/// waiters. Any other origin asks the target, which keeps the queue and locks on their behalf.
class epoch_lock {
 public:
  bool try_lock(lock_type type) noexcept { return try_lock_unless(type, has_waiters); }
  /// Ignores waiters. It serves the head of the queue, and an origin that may skip the queue.
  bool try_lock_ahead(lock_type type) noexcept { return try_lock_unless(type, 0); }

  /// Returns true if the target must now be told to serve its queue.
  [[nodiscard]] bool unlock(lock_type type) noexcept {
    const std::uint32_t weight = weight_of(type);
    // Pairs with the exchange in `try_lock_unless`.
    return word_.fetch_sub(weight, std::memory_order_seq_cst) - weight == has_waiters;
  }

  [[nodiscard]] bool is_awaited() const noexcept {
    return (word_.load(std::memory_order_relaxed) & has_waiters) != 0;
  }

  /// The target sets this flag before it tries the lock, so that it hears of any unlock in between.
  void set_waiters(bool any) noexcept {
    if (any) {
      word_.fetch_or(has_waiters, std::memory_order_seq_cst);
    } else {
      word_.fetch_and(~has_waiters, std::memory_order_seq_cst);
    }
  }

 private:
  static constexpr std::uint32_t has_waiters = 1U << 31;
  /// The lower bits count shared holders.
  static constexpr std::uint32_t held_exclusively = 1U << 30;

  static constexpr std::uint32_t weight_of(lock_type type) noexcept {
    return type == lock_type::exclusive ? held_exclusively : 1;
  }

  bool try_lock_unless(lock_type type, std::uint32_t obstacles) noexcept {
    obstacles |= type == lock_type::exclusive ? ~has_waiters : held_exclusively;
    std::uint32_t seen = word_.load(std::memory_order_relaxed);
    while ((seen & obstacles) == 0) {
      if (word_.compare_exchange_weak(seen, seen + weight_of(type), std::memory_order_seq_cst)) {
        return true;
      }
    }
    return false;
  }

  std::atomic<std::uint32_t> word_;
};

struct alignas(128) target_locks {
  accumulate_lock accumulates;
  epoch_lock epochs;
};

}  // namespace mpixx::detail
