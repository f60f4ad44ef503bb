// What one rank knows of the others' failures and barriers, and to whom it therefore needs a
// lifeline.
//
// A rank has lifelines to those that follow it at distances 1, 2, 4 and so on, so news reaches
// everyone in a logarithmic number of steps. It also has one to the next living rank, so every
// death is seen.
//
// A barrier gathers along a binomial tree, in which a rank's parent is its number without the
// lowest bit that is set. An orphan reports to its nearest living ancestor, or else to the lowest
// living rank. A report says how many barriers a whole subtree has reached, which no failure makes
// untrue.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <vector>

namespace mpixx::detail {

class roster {
 public:
  /// A rank that leaves, or has failed, has reached every barrier.
  static constexpr std::uint32_t last_barrier = UINT32_MAX;

  roster(int self, int size) : self_{self}, size_{size}, failed_(size) {}

  [[nodiscard]] bool has_failed(int rank) const { return failed_[rank]; }
  /// Says whether this is news. The rank is not this one.
  bool note_failure(int rank) { return !failed_[rank] && (failed_[rank] = true); }

  /// Notes the report of a subtree. For this rank, it notes only its own arrival.
  void note_arrival(int rank, std::uint32_t barrier) {
    reached_[rank] = std::max(reached_[rank], barrier);
  }

  /// Gives nothing for the lowest living rank, which ends the barriers.
  [[nodiscard]] std::optional<int> parent() const {
    for (int above = self_; above != 0;) {
      above &= above - 1;
      if (!failed_[above]) return above;
    }
    const int lowest = next_living(0);
    return lowest != self_ ? std::optional{lowest} : std::nullopt;
  }

  /// Gives the barrier that this rank reports to its `parent`, or that it may end if it has none.
  [[nodiscard]] std::uint32_t barrier_reached() const { return reached_by(parent() ? self_ : 0); }

  /// A rank may be listed twice.
  [[nodiscard]] std::vector<int> lifelines() const {
    std::vector<int> ranks{next_living((self_ + 1) % size_), parent().value_or(self_)};
    for (int step = 2; step < size_; step *= 2) ranks.push_back((self_ + step) % size_);
    std::erase_if(ranks, [&](int each) { return each == self_ || failed_[each]; });
    return ranks;
  }

 private:
  [[nodiscard]] int next_living(int first) const {
    while (failed_[first]) first = (first + 1) % size_;
    return first;
  }

  [[nodiscard]] std::uint32_t reached_by(int root) const {
    const auto found = reached_.find(root);
    const std::uint32_t reported = found != reached_.end() ? found->second : 0;
    if (root != self_ && !failed_[root]) return reported;
    std::uint32_t lowest = root == self_ ? reported : last_barrier;
    for (int step = 1; (root & step) == 0 && root + step < size_ && lowest != 0; step *= 2) {
      lowest = std::min(lowest, reached_by(root + step));
    }
    return root == self_ ? lowest : std::max(lowest, reported);
  }

  int self_;
  int size_;
  std::vector<bool> failed_;
  std::map<int, std::uint32_t> reached_;
};

}  // namespace mpixx::detail
