// The normal form of a datatype: strided loops over runs of bytes.
//
// A layout is a flat array of nodes with no pointers, so the same bytes serve in memory and on the
// wire. The last node is the root, and a node's children lie before it. Several nodes may share
// children, which keeps a layout as small as the description it came from.
#pragma once

#include <cstdint>
#include <span>

namespace mpixx::detail {

/// `count` repetitions of a body. The body is one run of bytes if there are no children, and else
/// the children in order. Neither `count` nor `size` is zero.
struct layout_node {
  std::int64_t displacement = 0;  ///< The first repetition's offset in the enclosing body.
  std::int64_t count = 1;
  std::int64_t stride = 0;  ///< The distance from one repetition to the next.
  std::int64_t size = 0;    ///< Bytes of data in one repetition.
  std::int64_t start = 0;   ///< Bytes of data before this node in the enclosing body.
  std::uint32_t first_child = 0;
  std::uint32_t children = 0;

  [[nodiscard]] constexpr bool is_leaf() const noexcept { return children == 0; }
  [[nodiscard]] constexpr bool is_run() const noexcept { return children == 0 && count == 1; }
  [[nodiscard]] constexpr std::int64_t total() const noexcept { return count * size; }

  /// Whether a copy of this node at `distance` would just add repetitions to it.
  [[nodiscard]] constexpr bool continues_at(std::int64_t distance) const noexcept {
    std::int64_t reach = 0;
    return !__builtin_mul_overflow(count, stride, &reach) && reach == distance;
  }

  friend constexpr bool operator==(const layout_node&, const layout_node&) = default;
};

/// The nodes of a layout. A type with no data has none.
using layout_view = std::span<const layout_node>;

/// A type whose constructors nest more deeply than this gets a balanced layout.
inline constexpr int shallow_type_depth = 32;

/// How deeply nodes nest, which bounds the stack and the time for seeking in any layout. A loop, or
/// a list of a balanced layout, is at least twice as large as a body in it, and a size has 63 bits.
/// Each constructor of a shallow type adds at most one other list. A pair and a run add one each.
inline constexpr int max_layout_depth = 63 + shallow_type_depth + 2;

}  // namespace mpixx::detail
