// Every node made here has its displacement at its first byte of data. Any displacement or stride
// is then an offset of data or a distance between data, which the constructors showed to fit.
#include "mpixx/type/layout_builder.hpp"

#include <limits>
#include <unordered_map>
#include <utility>

#include "mpixx/base/fail.hpp"
#include "mpixx/type/derived_type.hpp"

namespace mpixx::detail {
namespace {

using node_list = std::vector<layout_node>;

/// A body is opened up into its parent only while both are short, which bounds the growth.
constexpr std::size_t longest_opened_body = 16;
constexpr std::size_t longest_opening_parent = 64;

layout_node shifted(layout_node node, std::int64_t displacement) {
  node.displacement += displacement;
  return node;
}

bool same_shape(layout_node left, const layout_node& right) {
  left.displacement = right.displacement;
  return left == right;
}

/// The bodies made so far. A node outside the store has `start` 0.
class node_store {
 public:
  /// One node for `children` in order. The list is not empty.
  layout_node group(node_list children) {
    if (nodes_.size() + children.size() >= std::numeric_limits<std::uint32_t>::max()) {
      fail(errc::type, "a datatype may have at most 2^32 irregular blocks");
    }
    layout_node parent{.displacement = children.front().displacement,
                       .first_child = static_cast<std::uint32_t>(nodes_.size()),
                       .children = static_cast<std::uint32_t>(children.size())};
    for (layout_node& child : children) {
      child.displacement -= parent.displacement;
      child.start = parent.size;
      parent.size += child.total();
    }
    if (nodes_.empty()) {
      nodes_ = std::move(children);
    } else {
      nodes_.insert(nodes_.end(), children.begin(), children.end());
    }
    return parent;
  }

  layout_node repeat(layout_node node, std::int64_t count, std::int64_t stride) {
    if (count == 1) return node;
    if (node.count != 1 && !node.continues_at(stride)) node = group({node});
    if (node.count == 1) node.stride = stride;
    node.count *= count;
    if (node.is_leaf() && node.stride == node.size) {
      return {.displacement = node.displacement, .size = node.total()};
    }
    return node;
  }

  [[nodiscard]] layout_node child(const layout_node& parent, std::uint32_t index) const {
    layout_node node = shifted(nodes_[parent.first_child + index], parent.displacement);
    node.start = 0;
    return node;
  }

  node_list finish(const layout_node& root) && {
    if (root.is_leaf()) return {root};
    nodes_.push_back(root);
    return std::move(nodes_);
  }

 private:
  node_list nodes_;
};

/// Shortens a sequence of nodes as it arrives: runs that touch become one run, and evenly spaced
/// nodes of one shape become a loop.
class sequence {
 public:
  explicit sequence(node_store& store) : store_{store} {}

  void push(const layout_node& node) {
    if (held_.size != 0 && held_.is_run() && node.is_run() &&
        held_.displacement + held_.size == node.displacement) {
      held_.size += node.size;
      return;
    }
    if (held_.size != 0) extend_series(held_);
    held_ = node;
  }

  node_list finish() && {
    extend_series(held_);
    end_series(done_.empty() ? 2 : shortest_loop);
    return std::move(done_);
  }

 private:
  /// Any two nodes are evenly spaced, so a pair says nothing about what follows.
  static constexpr std::int64_t shortest_loop = 3;

  void extend_series(const layout_node& node) {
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

  void end_series(std::int64_t shortest) {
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

class layout_builder {
 public:
  node_list build(const type_state& type) && {
    const layout_node root = describe(type);
    return std::move(store_).finish(root);
  }

 private:
  /// One element of a type that has data. Each type is described once, however often it is used.
  layout_node describe(const type_state& type) {
    if (type.named && type.single_run) return type.layout.back();
    if (const auto found = known_.find(&type); found != known_.end()) return found->second;
    const layout_node node = type.named ? describe_pair(type) : describe(as_derived(type).blocks);
    known_.emplace(&type, node);
    return node;
  }

  layout_node describe_pair(const type_state& type) {
    return store_.group({type.layout[0], type.layout[1]});
  }

  layout_node describe(const block_list& blocks) {
    if (blocks.is_strided()) return store_.repeat(block(blocks, 0), blocks.count, blocks.unit);
    // On the heap, to keep this recursion's frames small.
    const auto parts = std::make_unique<sequence>(store_);
    for (std::int64_t i = 0; i < blocks.count; ++i) {
      if (blocks.length(i) != 0 && blocks.type(i).size != 0) parts->push(block(blocks, i));
    }
    return join(std::move(*parts).finish());
  }

  layout_node block(const block_list& blocks, std::int64_t index) {
    const type_state& type = blocks.type(index);
    return shifted(store_.repeat(describe(type), blocks.length(index), type.extent),
                   blocks.displacement(index));
  }

  /// Loops of one pass may be evenly spaced in turn. Going on only while a pass halves the list
  /// keeps the time linear.
  [[gnu::noinline]] layout_node join(node_list parts) {
    bool worthwhile = std::ranges::any_of(parts, [](const auto& node) { return !node.is_run(); });
    while (worthwhile && parts.size() > 1) {
      node_list shorter = shorten(parts);
      worthwhile = shorter.size() <= parts.size() / 2;
      parts = std::move(shorter);
    }
    return parts.size() == 1 ? parts.front() : store_.group(std::move(parts));
  }

  node_list shorten(const node_list& parts) {
    sequence result{store_};
    for (const layout_node& part : parts) {
      if (part.count == 1 && !part.is_leaf() && part.children <= longest_opened_body &&
          parts.size() <= longest_opening_parent) {
        for (std::uint32_t i = 0; i < part.children; ++i) result.push(store_.child(part, i));
      } else {
        result.push(part);
      }
    }
    return std::move(result).finish();
  }

  node_store store_;
  std::unordered_map<const type_state*, layout_node> known_;
};

}  // namespace

std::vector<layout_node> build_layout(const type_state& type) {
  return type.size == 0 ? node_list{} : layout_builder{}.build(type);
}

}  // namespace mpixx::detail
