// The trees along which data is spread and collected.
#pragma once

#include <algorithm>
#include <bit>

#include "mpixx/core/collective/algorithm_comm.hpp"

namespace mpixx::detail::collective {

/// The ranks `first` to `first + count - 1`, of which `rank` is the root.
struct subtree {
  int rank;
  int first;
  int count;
};

/// One rank's view of a binomial tree, or of a star. Whatever the root, every subtree is a range of
/// ranks, and each child's range touches what the rank and its earlier children cover. So
/// reductions keep rank order, and blocks need no rotation.
class tree {
 public:
  tree(const team& members, int root, bool star) noexcept
      : rank_{members.rank}, size_{members.size}, root_{root}, star_{star}, parent_{root} {
    if (star) {
      span_ = is_root() ? size_ : 1;
      return;
    }
    for (; span_ < size_; span_ *= 2) {
      parent_ = around(rank_, span_ * 2).rank;
      if (parent_ != rank_) break;
      if (((rank_ ^ span_) & -span_) >= size_) continue;
      child_spans_ |= static_cast<unsigned>(span_);
      ++children_;
    }
  }

  [[nodiscard]] bool is_root() const noexcept { return rank_ == root_; }
  [[nodiscard]] int parent() const noexcept { return parent_; }
  /// The subtree whose root is this rank.
  [[nodiscard]] subtree own() const noexcept {
    return is_root() ? subtree{.rank = rank_, .first = 0, .count = size_} : around(rank_, span_);
  }

  [[nodiscard]] int children() const noexcept { return star_ ? span_ - 1 : children_; }
  /// Children are ordered from the nearest and smallest to the farthest and largest.
  [[nodiscard]] subtree child(int index) const noexcept {
    if (star_) return around(index < rank_ ? rank_ - 1 - index : index + 1, 1);
    unsigned spans = child_spans_;
    for (; index != 0; --index) spans &= spans - 1;
    const int span = 1 << std::countr_zero(spans);
    return around(rank_ ^ span, span);
  }

 private:
  /// The aligned range of `span` ranks that holds `member`. The tree's root leads its own range.
  [[nodiscard]] subtree around(int member, int span) const noexcept {
    const int first = member & -span;
    return {.rank = (root_ & -span) == first ? root_ : first,
            .first = first,
            .count = std::min(span, size_ - first)};
  }

  int rank_;
  int size_;
  int root_;
  bool star_;
  int parent_;
  int span_ = 1;
  int children_ = 0;
  unsigned child_spans_ = 0;
};

}  // namespace mpixx::detail::collective
