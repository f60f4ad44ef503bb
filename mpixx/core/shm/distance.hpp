// Notices when a ring's reader is on a distant core, and writes for it past the caches.
//
// Between cores that share no cache, a line takes longer to come from the other core than from
// memory. Long payloads then move twice as fast if the writer puts them straight into memory.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstring>

#include "mpixx/core/shm/ring.hpp"

namespace mpixx::detail {

#ifdef __x86_64__
inline constexpr bool can_write_past_caches = true;

/// `to` is aligned to a cache line.
inline void write_past_caches(std::byte* to, const std::byte* from, std::size_t bytes) noexcept {
  using chunk [[gnu::vector_size(16), gnu::may_alias]] = long long;
  const std::size_t whole = bytes - bytes % cache_line;
#pragma GCC unroll 4
  for (std::size_t part = 0; part < whole; part += sizeof(chunk)) {
    chunk value;
    std::memcpy(&value, from + part, sizeof value);
    asm("movntdq %1, %0" : "=m"(*reinterpret_cast<chunk*>(to + part)) : "x"(value));
  }
  std::memcpy(to + whole, from + whole, bytes - whole);
  // These stores are not ordered before the ready mark by themselves.
  asm volatile("sfence" ::: "memory");
}
#else
inline constexpr bool can_write_past_caches = false;
inline void write_past_caches(std::byte* to, const std::byte* from, std::size_t bytes) noexcept {
  std::memcpy(to, from, bytes);
}
#endif

class distance_gauge {
 public:
  /// Asked for each long payload. Now and then it times the read of a line that the reader wrote.
  bool reader_is_distant(ring_writer& ring, std::chrono::nanoseconds threshold) noexcept {
    using clock = std::chrono::steady_clock;
    if (++asked_ % payloads_per_sample == 0) {
      const auto before = clock::now();
      const auto start = clock::now();
      const bool was_elsewhere = ring.look_at_reader();
      const auto took = (clock::now() - start) - (start - before);
      if (was_elsewhere) votes_ = std::clamp(votes_ + (took >= threshold ? 1 : -1), 0, most_votes);
    }
    return was_distant();
  }
  [[nodiscard]] bool was_distant() const noexcept { return votes_ > most_votes / 2; }

 private:
  static constexpr unsigned payloads_per_sample = 15;
  static constexpr int most_votes = 7;

  unsigned asked_ = 0;
  int votes_ = 0;
};

}  // namespace mpixx::detail
