// Which bytes of a chunk have been filled, so that the others are never written.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace mpixx::detail {

class coverage {
 public:
  /// Starts a chunk of `size` bytes, of which none is filled.
  void reset(std::size_t size) { words_.assign(size / 64 + 1, 0); }

  void add(std::size_t first, std::size_t length) noexcept {
    for (const std::size_t end = first + length; first < end;) {
      const std::size_t bits = std::min(64 - first % 64, end - first);
      words_[first / 64] |= all >> (64 - bits) << first % 64;
      first += bits;
    }
  }

  /// Calls `visit(first, length)` for each longest run of filled bytes, in order.
  template <class Visit>
  void for_each_run(Visit visit) const {
    for (std::size_t first = next(0, 0); first < 64 * words_.size();) {
      const std::size_t end = next(first, all);
      visit(first, end - first);
      first = next(end, 0);
    }
  }

 private:
  static constexpr std::uint64_t all = ~std::uint64_t{0};

  /// The first bit from `start` on that differs from those of `skipped`. The last bit is never set.
  [[nodiscard]] std::size_t next(std::size_t start, std::uint64_t skipped) const noexcept {
    std::uint64_t mask = all << start % 64;
    for (std::size_t word = start / 64; word < words_.size(); ++word, mask = all) {
      if (const std::uint64_t found = (words_[word] ^ skipped) & mask) {
        return 64 * word + std::countr_zero(found);
      }
    }
    return 64 * words_.size();
  }

  std::vector<std::uint64_t> words_;
};

}  // namespace mpixx::detail
