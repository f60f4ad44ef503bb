// Hints to the processor about memory that another core uses.
#pragma once

#include <cstddef>

namespace mpixx::detail {

inline void spin_pause() noexcept {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

/// Starts to take a cache line from other cores, so that a later store need not wait for it.
inline void prefetch_for_write(const void* address) noexcept {
#if defined(__x86_64__)
  // The builtin gives this instruction only with a compiler flag, though every x86-64 accepts it.
  asm("prefetchw %0" : : "m"(*static_cast<const char*>(address)));
#else
  __builtin_prefetch(address, 1);
#endif
}

/// Moves what this core has written to the shared cache, where another finds it sooner. `data`
/// starts a line. Long data is left, since moving it takes longer than it saves the reader.
inline void demote([[maybe_unused]] const std::byte* data,
                   [[maybe_unused]] std::size_t bytes) noexcept {
#if defined(__x86_64__)
  constexpr std::size_t longest = 2048;
  for (std::size_t line = 0; bytes <= longest && line < bytes; line += 64) {
    // A processor without this instruction takes it for one that does nothing.
    asm volatile("cldemote %0" : : "m"(data[line]) : "memory");
  }
#endif
}

}  // namespace mpixx::detail
