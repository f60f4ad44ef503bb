// What wakes a sleeping thread from any process of its machine.
#pragma once

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <climits>
#include <cstdint>
#include <ctime>

namespace mpixx::detail {

/// A futex in shared memory. Unlike a socket it crosses every namespace, takes no descriptor, and
/// has no buffer that stopped processes could fill.
class doorbell {
 public:
  void ring() noexcept {
    // Pairs with the acquire in `rings`.
    rings_.fetch_add(1, std::memory_order_release);
    ::syscall(SYS_futex, &rings_, FUTEX_WAKE, INT_MAX, nullptr);
  }

  /// Says how often the doorbell has rung.
  [[nodiscard]] std::uint32_t rings() const noexcept {
    return rings_.load(std::memory_order_acquire);
  }

  /// Sleeps while the doorbell has rung only `heard` times. A signal ends the sleep early.
  void await_ring(std::uint32_t heard, std::chrono::microseconds limit) const noexcept {
    const timespec span{.tv_sec = limit.count() / 1'000'000,
                        .tv_nsec = limit.count() % 1'000'000 * 1000};
    ::syscall(SYS_futex, &rings_, FUTEX_WAIT, heard, &span);
  }

 private:
  std::atomic<std::uint32_t> rings_;
};

}  // namespace mpixx::detail
