// Loans: messages below the eager limit that their reader fetches from the writer's own memory.
//
// That beats the ring if the reader's caches still hold the data, and takes twice as long if the
// writer has just changed it. So the reader judges each loan, and the writer pauses after bad ones.
#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>

namespace mpixx::detail {

enum class loan_outcome : std::uint8_t { open, unfetched, fetched_slowly, fetched_quickly };

/// Where the two ends of a ring settle its loans, which are numbered from 1. The reader fetches
/// first and settles after, so the writer never has to wait: if it settles first, packets follow.
class loan_desk {
 public:
  [[nodiscard]] loan_outcome outcome_of(std::uint64_t loan) const noexcept {
    // Pairs with the exchange in `settle`: the reader is done with the data.
    return outcome_in(word_.load(std::memory_order_acquire), loan);
  }

  /// Gives the outcome that stands, which is the other end's if that came first.
  loan_outcome settle(std::uint64_t loan, loan_outcome outcome) noexcept {
    const std::uint64_t word = 4 * loan + static_cast<std::uint64_t>(outcome);
    std::uint64_t seen = word_.load(std::memory_order_acquire);
    const bool first = seen / 4 < loan && word_.compare_exchange_strong(seen, word);
    return first ? outcome : outcome_in(seen, loan);
  }

 private:
  /// One loan is open at a time, so only one that its writer settled can be behind the word.
  static loan_outcome outcome_in(std::uint64_t word, std::uint64_t loan) noexcept {
    if (word / 4 == loan) return static_cast<loan_outcome>(word % 4);
    return word / 4 < loan ? loan_outcome::open : loan_outcome::unfetched;
  }

  std::atomic<std::uint64_t> word_;
};

/// The reader's side.
class loan_judge {
 public:
  void note_read_from_ring(std::size_t bytes, std::chrono::nanoseconds took) noexcept {
    const float sample = static_cast<float>(took.count()) / static_cast<float>(bytes);
    ring_cost_ = std::min(sample, ring_cost_ * 1.25F);
  }

  /// Through the ring, the writing of the first piece would have come before the reading.
  [[nodiscard]] loan_outcome verdict(std::size_t bytes, std::chrono::nanoseconds took) const noexcept {
    return static_cast<float>(took.count()) < 1.4F * ring_cost_ * static_cast<float>(bytes)
               ? loan_outcome::fetched_quickly
               : loan_outcome::fetched_slowly;
  }

 private:
  float ring_cost_ = 1;  ///< Nanoseconds a byte.
};

/// The writer's side, for messages of about one size.
class loan_pacer {
 public:
  /// A few of any run go through the ring, so that the reader knows its cost.
  bool may_lend() noexcept {
    if (++asked_ % longest_pause < 2) return false;
    if (pause_left_ == 0) return true;
    --pause_left_;
    return false;
  }

  void record(loan_outcome outcome) noexcept {
    if (outcome == loan_outcome::fetched_quickly) {
      failures_ = 0;
      next_pause_ = shortest_pause;
    } else if (++failures_ % tries == 0) {
      pause_left_ = next_pause_;
      next_pause_ = std::min(2 * next_pause_, longest_pause);
    }
  }

 private:
  /// The first loans after a pause find the caches as the ring left them.
  static constexpr unsigned tries = 3;
  static constexpr unsigned shortest_pause = 8;
  static constexpr unsigned longest_pause = 256;

  unsigned asked_ = 0;
  unsigned failures_ = 0;
  unsigned pause_left_ = shortest_pause;
  unsigned next_pause_ = shortest_pause;
};

}  // namespace mpixx::detail
