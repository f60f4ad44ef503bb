// Puts layout nodes together and merges them: at commit for a datatype, and at compile time for a
// C++ type.
//
// Every node made here has its displacement at its first byte of data. Any displacement or stride
// is then an offset of data or a distance between data, which the constructors showed to fit.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <utility>
#include <vector>

#include "mpixx/detail/standard_library.hpp"
#include "mpixx/type/detail/layout.hpp"

namespace mpixx::detail {

using node_list = unchecked::vector<layout_node>;

constexpr layout_node shifted(layout_node node, std::int64_t displacement) {
  node.displacement += displacement;
  return node;
}

constexpr bool same_shape(layout_node left, const layout_node& right) {
  left.displacement = right.displacement;
  return left == right;
}

[[noreturn]] void refuse_long_layout();

/// The bodies made so far. A node outside the store has `start` 0.
class node_store {
 public:
  constexpr node_store() = default;
  /// Continues a finished layout, whose bodies the new nodes may use.
  constexpr explicit node_store(layout_view earlier) : earlier_{earlier} {}

  /// One node for `children` in order. The list is not empty.
  constexpr layout_node group(node_list children) {
    const std::size_t first = earlier_.size() + nodes_.size();
    if (first + children.size() >= std::numeric_limits<std::uint32_t>::max()) {
      refuse_long_layout();
    }
    layout_node parent{.displacement = children.front().displacement,
                       .first_child = static_cast<std::uint32_t>(first),
                       .children = static_cast<std::uint32_t>(children.size())};
    for (layout_node& child : children) {
      child.displacement -= parent.displacement;
      child.start = parent.size;
      parent.size += child.total();
    }
    if (nodes_.empty()) {
      nodes_ = std::move(children);
    } else {
      for (const layout_node& child : children) nodes_.push_back(child);
    }
    return parent;
  }

  constexpr layout_node repeat(layout_node node, std::int64_t count, std::int64_t stride) {
    if (count == 1) return node;
    if (node.count != 1 && !node.continues_at(stride)) node = group({node});
    if (node.count == 1) node.stride = stride;
    node.count *= count;
    if (node.is_leaf() && node.stride == node.size) {
      return {.displacement = node.displacement, .size = node.total()};
    }
    return node;
  }

  [[nodiscard]] constexpr layout_node child(const layout_node& parent, std::uint32_t index) const {
    const std::size_t at = parent.first_child + index;
    layout_node node = shifted(at < earlier_.size() ? earlier_[at] : nodes_[at - earlier_.size()],
                               parent.displacement);
    node.start = 0;
    return node;
  }

  /// The nodes that follow the earlier ones. A root that is a leaf needs no others.
  constexpr node_list finish(const layout_node& root) && {
    if (root.is_leaf()) return {root};
    nodes_.push_back(root);
    return std::move(nodes_);
  }

 private:
  layout_view earlier_;
  node_list nodes_;
};

/// Shortens a sequence of nodes as it arrives: runs that touch become one run, and evenly spaced
/// nodes of one shape become a loop.
class node_sequence {
 public:
  constexpr explicit node_sequence(node_store& store) : store_{store} {}

  /// Room that stays unused costs no memory, whereas growing by steps faults every page twice.
  constexpr void reserve(std::size_t nodes) { done_.reserve(nodes + 1); }

  constexpr void push(const layout_node& node) {
    if (held_.size != 0 && held_.is_run() && node.is_run() &&
        held_.displacement + held_.size == node.displacement) {
      held_.size += node.size;
      return;
    }
    if (held_.size != 0) extend_series(held_);
    held_ = node;
  }

  constexpr node_list finish() && {
    extend_series(held_);
    end_series(done_.empty() ? 2 : shortest_loop);
    return std::move(done_);
  }

 private:
  /// Any two nodes are evenly spaced, so a pair says nothing about what follows.
  static constexpr std::int64_t shortest_loop = 3;

  constexpr void extend_series(const layout_node& node) {
    if (length_ != 0 && same_shape(first_, node)) {
      const std::int64_t step = node.displacement - (first_.displacement + (length_ - 1) * step_);
      if (length_ == 2 && step != step_) {
        done_.push_back(first_);
        first_.displacement += step_;
        length_ = 1;
      }
      if (length_ == 1 || step == step_) {
        step_ = step;
        ++length_;
        return;
      }
    }
    end_series(shortest_loop);
    first_ = node;
    length_ = 1;
  }

  constexpr void end_series(std::int64_t shortest) {
    if (length_ >= shortest) {
      done_.push_back(store_.repeat(first_, length_, step_));
    } else {
      for (std::int64_t i = 0; i < length_; ++i) done_.push_back(shifted(first_, i * step_));
    }
  }

  node_store& store_;
  node_list done_;
  layout_node first_;  ///< The series is `length_` of these, `step_` apart.
  std::int64_t length_ = 0;
  std::int64_t step_ = 0;
  layout_node held_;  ///< The newest node, which may still grow.
};

constexpr node_list shorten(node_store& store, const node_list& parts) {
  // A body is opened up into its parent only while both are short, which bounds the growth.
  constexpr std::size_t longest_opened_body = 16;
  constexpr std::size_t longest_opening_parent = 64;
  node_sequence result{store};
  for (const layout_node& part : parts) {
    if (part.count == 1 && !part.is_leaf() && part.children <= longest_opened_body &&
        parts.size() <= longest_opening_parent) {
      for (std::uint32_t i = 0; i < part.children; ++i) result.push(store.child(part, i));
    } else {
      result.push(part);
    }
  }
  return std::move(result).finish();
}

/// Loops of one pass may be evenly spaced in turn; going on only while a pass halves the list keeps
/// the time linear.
constexpr node_list shorten_repeatedly(node_store& store, node_list parts) {
  bool worthwhile = false;
  for (const layout_node& part : parts) worthwhile |= !part.is_run();
  while (worthwhile && parts.size() > 1) {
    node_list shorter = shorten(store, parts);
    worthwhile = shorter.size() <= parts.size() / 2;
    parts = std::move(shorter);
  }
  return parts;
}

/// One node for a list that is not empty.
constexpr layout_node join(node_store& store, node_list parts) {
  parts = shorten_repeatedly(store, std::move(parts));
  return parts.size() == 1 ? parts.front() : store.group(std::move(parts));
}

}  // namespace mpixx::detail
