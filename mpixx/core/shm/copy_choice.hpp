// Chooses, by measurement, whether a message to one local process is copied once or twice.
//
// One copy, by process_vm_readv, wins if the receiver's caches still hold the data or the cores are
// distant. Two, through the ring, win if the sender has just written it. So the receiver times both
// kinds of copy, and whoever chooses pauses single copies after a few bad ones.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <utility>

namespace mpixx::detail {

/// For messages of about one size.
class copy_choice {
 public:
  void note_read_from_ring(std::size_t bytes, std::chrono::nanoseconds took) noexcept {
    // A page fault or an interrupt should not count, so the cost rises only step by step.
    const float sample = static_cast<float>(took.count()) / static_cast<float>(bytes);
    ring_cost_ = std::min(sample, ring_cost_ * 1.1F);
  }

  /// The ring has to be written too, which overlaps its reading only in part.
  [[nodiscard]] bool beats_ring(std::size_t bytes, std::chrono::nanoseconds fetch) const noexcept {
    return static_cast<float>(fetch.count()) < 1.6F * ring_cost_ * static_cast<float>(bytes);
  }

  /// A guess, from the address and a few words, that the last message was this one too.
  bool looks_unchanged(std::span<const std::byte> data) noexcept {
    auto sample = reinterpret_cast<std::uintptr_t>(data.data());
    for (const std::size_t third : {0, 1, 2, 3}) {
      std::uint64_t word = 0;
      std::memcpy(&word, &data[(data.size() - sizeof word) / 3 * third], sizeof word);
      sample = std::rotl(sample, 13) + word;
    }
    return std::exchange(last_sample_, sample) == sample;
  }

  /// Now and then two messages take the ring anyway, so that its cost stays known.
  bool next_is_single() noexcept {
    if (asked_++ % longest_pause < 2) return false;
    if (pause_left_ == 0) return true;
    --pause_left_;
    return false;
  }

  void record_single(bool was_better) noexcept {
    if (was_better) {
      failures_ = 0;
      next_pause_ = shortest_pause;
    } else if (++failures_ % tries == 0) {
      pause_left_ = next_pause_;
      next_pause_ = std::min(2 * next_pause_, longest_pause);
    }
  }

 private:
  /// The first single copies after a pause find the caches as the ring left them.
  static constexpr unsigned tries = 5;
  static constexpr unsigned shortest_pause = 16;
  static constexpr unsigned longest_pause = 256;

  std::uint64_t last_sample_ = 0;
  float ring_cost_ = 1;  ///< Nanoseconds a byte.
  unsigned asked_ = 0;
  unsigned failures_ = 0;
  unsigned pause_left_ = 0;
  unsigned next_pause_ = shortest_pause;
};

class copy_choices {
 public:
  /// Each class is twice the one before, and the first ends at 8 KiB.
  copy_choice& operator[](std::size_t message_bytes) noexcept {
    return classes_[std::min<std::size_t>(std::bit_width((message_bytes - 1) >> 13),
                                          classes_.size() - 1)];
  }

 private:
  std::array<copy_choice, 13> classes_;
};

}  // namespace mpixx::detail
