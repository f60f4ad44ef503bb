// The one pass over a long list of blocks.
#include "mpixx/core/datatype/copy/long_list.hpp"

#include <cstdint>
#include <utility>

namespace mpixx::detail {
namespace {

/// Consecutive elements. The numbers are unsigned, since only the offsets of data are known to fit.
struct block {
  std::uint64_t displacement = 0;
  std::uint64_t length = 0;
};

std::uint64_t displacement_of(const block_list& blocks, std::int64_t index) noexcept {
  return static_cast<std::uint64_t>(blocks.displacements[index]) * blocks.unit;
}

/// A node is filled in where it lies, since a copy would wait for the stores that had made it.
constexpr auto make_run = [](layout_node& node, block bytes) {
  node.displacement = static_cast<std::int64_t>(bytes.displacement);
  node.size = static_cast<std::int64_t>(bytes.length);
};

/// Replaces the last two nodes, which begin a series, by a loop over all of it.
[[gnu::noinline]] void make_loop(node_store& store, node_list& nodes, std::int64_t count,
                                 std::uint64_t step) {
  nodes.pop_back();
  nodes.back() = store.repeat(nodes.back(), count, static_cast<std::int64_t>(step));
}

/// Merges blocks that touch, and makes a loop of three or more that are alike and evenly spaced.
template <class BlockAt, class MakeNode>
[[gnu::flatten, gnu::noinline]] node_list nodes_of(node_store& store, std::int64_t count,
                                                   std::uint64_t extent, BlockAt block_at,
                                                   MakeNode make_node) {
  node_list nodes;
  nodes.reserve(count + 1);  // The layout's root may follow.
  block last;
  std::uint64_t step = 0;
  std::int64_t series = 0;  // This many blocks up to `last` are alike, and lie `step` apart.

  // Only the first two blocks of a series have been given nodes.
  const auto add = [&](block next) {
    const bool alike = next.length == last.length;
    const std::uint64_t distance = next.displacement - last.displacement;
    last = next;
    // Whether blocks are alike is hard to predict, so it gets no branch of its own.
    if (alike & (distance == step) & (series >= 2)) {
      ++series;
      return;
    }
    if (series > 2) make_loop(store, nodes, series, step);
    series = alike & (series <= 2) ? 2 : 1;
    step = distance;
    make_node(nodes.emplace_back(), next);
  };

  block held;
  for (std::int64_t i = 0; i < count; ++i) {
    const block next = block_at(i);
    if (next.length == 0) continue;
    if (next.displacement == held.displacement + held.length * extent) {
      held.length += next.length;
    } else {
      if (held.length != 0) add(held);
      held = next;
    }
  }
  add(held);
  if (series > 2) make_loop(store, nodes, series, step);
  return nodes;
}

}  // namespace

node_list nodes_of_uniform_list(node_store& store, const block_list& blocks,
                                const layout_node& element) {
  const std::int64_t extent = blocks.type(0).extent;
  const layout_node two = store.repeat(element, 2, extent);
  const auto read = [&](std::int64_t scale, std::int64_t spacing, auto make_node) {
    const auto start_of = [blocks, offset = element.displacement](std::int64_t i) {
      return displacement_of(blocks, i) + offset;
    };
    const auto scaled = [scale](std::int64_t length) -> std::uint64_t { return length * scale; };
    const auto of_any_length = [=, lengths = blocks.lengths](std::int64_t i) {
      return block{start_of(i), scaled(lengths[i])};
    };
    const auto of_one_length = [=, length = scaled(blocks.length(0))](std::int64_t i) {
      return block{start_of(i), length};
    };
    return blocks.lengths.size() == 1
               ? nodes_of(store, blocks.count, spacing, of_one_length, make_node)
               : nodes_of(store, blocks.count, spacing, of_any_length, make_node);
  };
  if (two.is_run()) return read(element.size, 1, make_run);
  return read(1, extent, [&](layout_node& node, block elements) {
    node = elements.length == 1 ? element : two;
    node.displacement = static_cast<std::int64_t>(elements.displacement);
    if (elements.length != 1)
      node.count = two.count / 2 * static_cast<std::int64_t>(elements.length);
  });
}

node_list nodes_of_dense_list(node_store& store, const block_list& blocks) {
  const auto block_at = [blocks](std::int64_t i) {
    return block{displacement_of(blocks, i),
                 static_cast<std::uint64_t>(blocks.length(i) * blocks.type(i).size)};
  };
  return nodes_of(store, blocks.count, 1, block_at, make_run);
}

}  // namespace mpixx::detail
