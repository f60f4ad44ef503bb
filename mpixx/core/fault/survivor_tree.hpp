// A tree over the ranks that are not known to have failed, which mends itself without a message.
//
// With no failure it is a heap. A rank whose parent has failed belongs to its nearest surviving
// ancestor, or with none to the lowest survivor, which is the root. So a rank's parent changes only
// when that parent fails, and ranks that know of different failures never disagree for long.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "mpixx/core/fault/note.hpp"

namespace mpixx::detail::fault {

/// One rank's place in the tree.
struct survivor_tree {
  static constexpr int fan_out = 8;
  static constexpr int none = -1;

  survivor_tree(int rank, int size, const rank_set& failed) : parent{rank} {
    do {
      parent = parent == 0 ? none : (parent - 1) / fan_out;
    } while (parent != none && contains(failed, parent));
    int root = 0;
    while (contains(failed, root)) ++root;
    if (parent == none && root != rank) parent = root;

    std::vector<int> to_replace{rank};
    if (rank == root && rank != 0) to_replace.push_back(0);
    while (!to_replace.empty()) {
      const std::int64_t first = std::int64_t{to_replace.back()} * fan_out + 1;
      to_replace.pop_back();
      for (auto each = first; each < std::min<std::int64_t>(first + fan_out, size); ++each) {
        const int child = static_cast<int>(each);
        if (child != rank) (contains(failed, child) ? to_replace : children).push_back(child);
      }
    }
  }

  int parent;
  std::vector<int> children;
};

}  // namespace mpixx::detail::fault
