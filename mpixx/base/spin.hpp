// The processor's hint that a loop is waiting for another core.
#pragma once

namespace mpixx::detail {

inline void spin_pause() noexcept {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

}  // namespace mpixx::detail
