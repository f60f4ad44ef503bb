// The fence that x86-64 has built into its atomic instructions, and other processors have not.
#pragma once

#include <atomic>

namespace mpixx::detail {

/// Follows a sequentially consistent store or read-modify-write, and keeps later relaxed loads from
/// passing it. x86-64 needs no instruction for that, since those operations are full fences there.
inline void fence_after_atomic() noexcept {
#if defined(__x86_64__)
  std::atomic_signal_fence(std::memory_order_seq_cst);
#else
  std::atomic_thread_fence(std::memory_order_seq_cst);
#endif
}

}  // namespace mpixx::detail
