// The sleep protocol between the processes of a machine.
//
//   sleeper                                 waker
//   1. listen(): set its bit                1. publish work, with a release store
//   2. look for work, for a short while     2. if anyone_listening(): take the bits, ring the bells
//   3. sleep on its bell, with a time limit
//
// The waker has no fence between its steps, so that a message costs no atomic instruction. Its load
// can therefore pass its store and miss the bit, while the store is still on its way. Step 2
// outlasts any such store in practice, and the time limit makes even that case a delay, not a hang.
// test/shm/wake_test.cpp explores every interleaving, with store buffers.
#pragma once

#include <atomic>
#include <cstdint>

#include "mpixx/core/base/system/fence.hpp"
#include "mpixx/core/transport/link.hpp"

namespace mpixx::detail {

/// `Word` is an atomic, or a model of one.
template <class Word>
class basic_listeners {
 public:
  /// This is a full fence, so that the search for work comes after it.
  void listen(listener who) noexcept {
    bits_.fetch_or(bit(who), std::memory_order_seq_cst);
    fence_after_atomic();
  }
  void stop_listening(listener who) noexcept {
    bits_.fetch_and(~bit(who), std::memory_order_relaxed);
  }

  /// A waker asks this after it has published work.
  [[nodiscard]] bool anyone_listening() const noexcept {
    std::atomic_signal_fence(std::memory_order_seq_cst);
    return bits_.load(std::memory_order_relaxed) != 0;
  }

  /// Rings the sleepers' doorbells. Of many wakers only one does. The exchange pairs with `listen`.
  template <class Ring>
  void wake(Ring ring) noexcept {
    const std::uint32_t asleep = bits_.exchange(0, std::memory_order_seq_cst);
    for (const listener who : {listener::caller, listener::helper}) {
      if ((asleep & bit(who)) != 0) ring(who);
    }
  }

 private:
  static constexpr std::uint32_t bit(listener who) noexcept { return 1U << static_cast<int>(who); }

  Word bits_{};
};

using listeners = basic_listeners<std::atomic<std::uint32_t>>;

}  // namespace mpixx::detail
