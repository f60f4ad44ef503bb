// Loans: messages below the eager limit that their reader fetches from the writer's own memory.
#pragma once

#include <atomic>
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

}  // namespace mpixx::detail
