// The one walk over a layout: it finds where in memory a range of the stream lies.
//
// Seeking costs a division for each enclosing loop and a binary search for each enclosing list.
// Addresses are unsigned, so they wrap instead of overflowing, and a base may be MPI_BOTTOM.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdlib>

#include "mpixx/type/detail/layout.hpp"
#include "mpixx/type/detail/type_state.hpp"

namespace mpixx::detail {

/// `count` runs of `width` bytes, evenly spaced both in memory and in the stream.
struct rows {
  std::uintptr_t address;
  std::int64_t stride;
  std::int64_t position;  ///< The offset in the stream, from the start of the range walked.
  std::int64_t pitch;     ///< The distance from one row's position to the next.
  std::int64_t width;
  std::int64_t count;
};

/// A sink has `run(address, position, width)`, `take(rows)`, and `in_order`, which says whether it
/// needs them in stream order.
template <class Sink>
class layout_walk {
 public:
  layout_walk(const type_state& type, Sink sink) : type_{type}, sink_{sink} {}

  /// Walks a range of the stream of consecutive elements that start at `base`.
  void operator()(std::uintptr_t base, std::size_t offset, std::size_t bytes) {
    if (bytes == 0) return;
    part_of_loop(all_elements(), base, static_cast<std::int64_t>(offset), 0,
                 static_cast<std::int64_t>(bytes));
  }

 private:
  static constexpr std::int64_t most_columns = 24;
  static constexpr std::int64_t tile_bytes = 8192;
  static constexpr std::int64_t least_tile = 8;

  static std::uintptr_t advanced(std::uintptr_t address, std::int64_t times, std::int64_t stride) {
    return address + static_cast<std::uintptr_t>(times) * static_cast<std::uintptr_t>(stride);
  }

  [[nodiscard]] layout_view children_of(const layout_node& node) const {
    return type_.layout.subspan(node.first_child, node.children);
  }

  /// A loop over the elements. Its count does not matter, since the range ends the walk.
  [[nodiscard]] layout_node all_elements() const {
    layout_node root = type_.layout.back();
    if (root.count == 1) {
      root.stride = type_.extent;
    } else if (!root.continues_at(type_.extent)) {
      const auto index = static_cast<std::uint32_t>(type_.layout.size() - 1);
      root = {.stride = type_.extent, .size = type_.size, .first_child = index, .children = 1};
    }
    return root;
  }

  void part_of_loop(const layout_node& node, std::uintptr_t origin, std::int64_t skip,
                    std::int64_t position, std::int64_t bytes) {
    origin = advanced(origin + node.displacement, skip / node.size, node.stride);
    skip %= node.size;
    if (skip != 0) {
      const std::int64_t head = std::min(bytes, node.size - skip);
      part_of_body(node, origin, skip, position, head);
      origin += node.stride;
      position += head;
      bytes -= head;
    }
    const std::int64_t whole = bytes / node.size;
    const std::int64_t tail = bytes % node.size;
    if (whole != 0) bodies(node, origin, position, whole);
    if (tail != 0) {
      part_of_body(node, advanced(origin, whole, node.stride), 0, position + bytes - tail, tail);
    }
  }

  void part_of_body(const layout_node& node, std::uintptr_t origin, std::int64_t skip,
                    std::int64_t position, std::int64_t bytes) {
    if (node.is_leaf()) {
      sink_.run(origin + skip, position, bytes);
      return;
    }
    const layout_view children = children_of(node);
    const auto holding = [&](std::int64_t byte) {
      return std::ranges::upper_bound(children, byte, {}, &layout_node::start) - 1;
    };
    const auto first = holding(skip);
    const auto last = holding(skip + bytes - 1);
    const std::int64_t head = std::min(bytes, first->start + first->total() - skip);
    part_of_loop(*first, origin, skip - first->start, position, head);
    if (first == last) return;
    const std::int64_t body_position = position - skip;
    whole_nodes({first + 1, last}, origin, body_position);
    part_of_loop(*last, origin, 0, body_position + last->start, skip + bytes - last->start);
  }

  void whole_nodes(layout_view nodes, std::uintptr_t origin, std::int64_t position) {
    const Sink sink = sink_;  // The bytes that the sink writes cannot alias a local copy.
    for (const layout_node& node : nodes) {
      if (node.is_run()) [[likely]] {
        sink.run(origin + node.displacement, position + node.start, node.size);
      } else {
        bodies(node, origin + node.displacement, position + node.start, node.count);
      }
    }
  }

  void bodies(const layout_node& node, std::uintptr_t origin, std::int64_t position,
              std::int64_t count) {
    if (node.is_leaf()) {
      sink_.take({origin, node.stride, position, node.size, node.size, count});
    } else if (!Sink::in_order && count >= least_tile && has_few_runs(node)) {
      by_columns(node, origin, position, count);
    } else {
      for (std::int64_t i = 0; i < count; ++i) {
        whole_nodes(children_of(node), advanced(origin, i, node.stride), position + i * node.size);
      }
    }
  }

  [[nodiscard]] bool has_few_runs(const layout_node& node) const {
    std::int64_t runs = 0;
    return node.size <= tile_bytes / least_tile &&
           std::ranges::all_of(children_of(node), [&](const layout_node& child) {
             runs += child.count;
             return child.is_leaf() && runs <= most_columns;
           });
  }

  /// Takes an array of structs one member at a time, so that each inner loop has one width. A tile
  /// of structs stays in the first-level cache from its first member to its last.
  [[gnu::noinline]] void by_columns(const layout_node& node, std::uintptr_t origin,
                                    std::int64_t position, std::int64_t count) {
    const std::int64_t spacing = std::abs(std::clamp(node.stride, -tile_bytes, tile_bytes));
    const std::int64_t tile = std::max(least_tile, tile_bytes / std::max(spacing, node.size));
    for (std::int64_t done = 0; done < count; done += tile) {
      const std::uintptr_t tile_origin = advanced(origin, done, node.stride);
      for (const layout_node& child : children_of(node)) {
        for (std::int64_t i = 0; i < child.count; ++i) {
          sink_.take({advanced(tile_origin + child.displacement, i, child.stride), node.stride,
                      position + done * node.size + child.start + i * child.size, node.size,
                      child.size, std::min(tile, count - done)});
        }
      }
    }
  }

  const type_state& type_;
  Sink sink_;
};

}  // namespace mpixx::detail
