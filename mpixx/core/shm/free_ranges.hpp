// Allocates ranges of a file. It lives in shared memory, and starts as zeros.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

namespace mpixx::detail {

/// The caller must hold a lock around each call.
class free_ranges {
 public:
  /// Takes the start of the first gap that is long enough, or else extends the space in use.
  std::uint64_t take(std::uint64_t bytes) noexcept {
    const auto found = std::ranges::find_if(
        gaps(), [&](const gap& each) { return each.end - each.start >= bytes; });
    if (found == gaps().end()) return (end_ += bytes) - bytes;
    const std::uint64_t start = found->start;
    if ((found->start += bytes) == found->end) erase(*found);
    return start;
  }

  void give_back(std::uint64_t start, std::uint64_t bytes) noexcept {
    gap freed{start, start + bytes};
    auto place = std::ranges::lower_bound(gaps(), start, {}, &gap::start) - gaps().begin();
    if (std::cmp_less(place, count_) && gaps_[place].start == freed.end) {
      freed.end = gaps_[place].end;
      erase(gaps_[place]);
    }
    if (place != 0 && gaps_[place - 1].end == freed.start) {
      freed.start = gaps_[--place].start;
      erase(gaps_[place]);
    }
    if (freed.end == end_) {
      end_ = freed.start;
    } else if (count_ < gaps_.size()) {
      ++count_;
      std::shift_right(gaps().begin() + place, gaps().end(), 1);
      gaps_[place] = freed;
    }
  }

  /// Makes the list sound again after a process has died while changing it.
  void forget_gaps() noexcept { count_ = 0; }

 private:
  struct gap {
    std::uint64_t start;
    std::uint64_t end;
  };

  std::span<gap> gaps() noexcept { return std::span{gaps_}.first(count_); }
  void erase(gap& filled) noexcept { std::shift_left(&filled, gaps_.data() + count_--, 1); }

  std::uint64_t end_;
  std::size_t count_;
  /// The gaps are sorted, and never adjacent. Losing one beyond this many wastes only offsets.
  std::array<gap, 4000> gaps_;
};

}  // namespace mpixx::detail
