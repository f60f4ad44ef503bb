// Algorithms for reduce, allreduce and reduce-scatter within one group.
//
// `in` may be `out`. The order in which values are combined depends only on the sizes, and a value
// that two ranks compute has the same operands on the same sides in both. So every rank and every
// run gets the same bits.
#pragma once

#include <bit>
#include <cstdint>
#include <vector>

#include "mpixx/core/collective/algorithms/broadcast.hpp"

namespace mpixx::detail::collective {

/// In place of a root, for an algorithm that can give every rank the result.
inline constexpr int everyone = -1;

/// Only the root needs `out`. Any other rank that has one uses it for partial results.
template <class Port>
steps reduce_by_tree(Port& port, buffer in, buffer out, const reduction& operation, int root) {
  const tree links{port, root, port.crowded && in.size < port.limits.split_reduction};
  if (out.size != in.size && links.children() != 0) out = port.scratch.like(in);
  for (int each = 0; each < links.children(); ++each) {
    const int child = links.child(each).rank;
    receive_folded(port, child, {operation, in, out, port.rank < child});
    co_await end_of_step{port};
    in = out;
  }
  if (links.is_root()) {
    port.copy(in, out);
  } else {
    port.send(links.parent(), in);
    co_await end_of_step{port};
  }
}

template <class Port>
steps allreduce_by_tree(Port& port, buffer in, buffer out, const reduction& operation) {
  co_await reduce_by_tree(port, in, out, operation, 0);
  co_await broadcast_by_tree(port, out, 0);
}

/// Arranges any number of ranks as a hypercube. The first ranks pair up to make the number a power
/// of two, and one of each pair stands for both: the root if it is there.
class hypercube {
 public:
  hypercube(const team& members, int root) noexcept
      : corners{static_cast<int>(std::bit_floor(static_cast<unsigned>(members.size)))},
        pairs_{members.size - corners},
        root_{root} {}

  [[nodiscard]] bool is_paired(int rank) const noexcept { return rank < 2 * pairs_; }
  [[nodiscard]] int corner_of(int rank) const noexcept {
    return is_paired(rank) ? rank / 2 : rank - pairs_;
  }
  [[nodiscard]] int rank_at(int corner) const noexcept {
    if (corner >= pairs_) return corner + pairs_;
    return root_ == 2 * corner + 1 ? root_ : 2 * corner;
  }

  int corners;

 private:
  int pairs_;
  int root_;
};

/// What doubling comes to on two ranks, where its bookkeeping would be a large part of the time.
template <class Port>
steps allreduce_by_exchange(Port& port, buffer in, buffer out, const reduction& operation) {
  exchange_folded(port, port.rank ^ 1, port.rank ^ 1, {operation, in, out, port.rank == 0});
  co_await end_of_step{port};
}

/// Partners exchange all that they have, along each dimension in turn.
template <class Port>
steps allreduce_by_doubling(Port& port, buffer in, buffer out, const reduction& operation) {
  const hypercube cube{port, everyone};
  const int corner = cube.corner_of(port.rank);
  if (cube.rank_at(corner) != port.rank) {
    // The result cannot come before the partner has all of `in`, so the two may be the same.
    port.send(port.rank ^ 1, in);
    port.receive(port.rank ^ 1, out);
    co_await end_of_step{port};
    co_return;
  }
  if (cube.is_paired(port.rank)) {
    receive_folded(port, port.rank ^ 1, {operation, in, out, true});
    co_await end_of_step{port};
    in = out;
  }
  for (int bit = 1; bit < cube.corners; bit *= 2) {
    const int partner = cube.rank_at(corner ^ bit);
    exchange_folded(port, partner, partner, {operation, in, out, port.rank < partner});
    co_await end_of_step{port};
    in = out;
  }
  if (cube.is_paired(port.rank)) {
    port.send(port.rank ^ 1, out);
    co_await end_of_step{port};
  }
}

/// The elements that a corner is left with after halving along every dimension up to `last_bit`.
inline buffer share_of(const buffer& whole, int corner, int last_bit) noexcept {
  std::int64_t first = 0;
  std::int64_t count = whole.count();
  for (int bit = 1; bit <= last_bit; bit *= 2) {
    const std::int64_t lower = count / 2;
    first += (corner & bit) != 0 ? lower : 0;
    count = (corner & bit) != 0 ? count - lower : lower;
  }
  return slice(whole, first, count);
}

/// Rabenseifner's algorithm: partners split their data and reduce a half each, and then the halves
/// are put together again. The nearest partners come first, which keeps rank order.
template <class Port>
steps reduce_by_halving(Port& port, buffer in, buffer out, const reduction& operation, int root) {
  const hypercube cube{port, root};
  const int corner = cube.corner_of(port.rank);
  if (cube.rank_at(corner) != port.rank) {
    port.send(port.rank ^ 1, in);
    if (root == everyone) port.receive(port.rank ^ 1, out);
    co_await end_of_step{port};
    co_return;
  }
  if (out.size != in.size) out = port.scratch.like(in);
  if (cube.is_paired(port.rank)) {
    receive_folded(port, port.rank ^ 1, {operation, in, out, port.rank % 2 == 0});
    co_await end_of_step{port};
    in = out;
  }
  for (int bit = 1; bit < cube.corners; bit *= 2) {
    const int partner = cube.rank_at(corner ^ bit);
    port.send(partner, share_of(in, corner ^ bit, bit));
    receive_folded(
        port, partner,
        {operation, share_of(in, corner, bit), share_of(out, corner, bit), port.rank < partner});
    co_await end_of_step{port};
    in = out;
  }
  for (int bit = cube.corners / 2; bit != 0; bit /= 2) {
    const int partner = cube.rank_at(corner ^ bit);
    const bool keeps = root == everyone || ((cube.corner_of(root) ^ corner) & bit) == 0;
    if (root == everyone || !keeps) port.send(partner, share_of(out, corner, bit));
    if (keeps) port.receive(partner, share_of(out, corner ^ bit, bit));
    co_await end_of_step{port};
    if (!keeps) co_return;
  }
  if (root == everyone && cube.is_paired(port.rank)) {
    port.send(port.rank ^ 1, out);
    co_await end_of_step{port};
  }
}

/// Each rank is sent its piece by every other in turn. The operation is commutative, there are at
/// least two ranks, and `out` overlaps no other rank's piece.
template <class Port>
steps reduce_scatter_in_pairs(Port& port, const blocks& pieces, buffer out,
                              const reduction& operation) {
  for (int distance = 1; distance < port.size; ++distance) {
    port.send(port.ahead(distance), pieces[port.ahead(distance)]);
    receive_folded(port, port.ahead(-distance),
                   {operation, distance == 1 ? pieces[port.rank] : out, out, false});
    co_await end_of_step{port};
  }
}

/// Whether `reduce_scatter_in_pairs` is possible, and its messages are large enough.
inline bool reduces_in_pairs(const port_base& port, const buffer& in, const reduction& operation) {
  return operation.commutative() && port.size > 1 &&
         in.size / port.size >= port.limits.direct_block;
}

/// As many nearly equal runs of elements as there are ranks.
inline blocks pieces_of(const buffer& whole, int ranks) {
  const std::int64_t count = whole.count();
  const auto start = [&](int rank) {
    return count / ranks * rank + std::min<std::int64_t>(rank, count % ranks);
  };
  std::vector<buffer> pieces(ranks);
  for (int rank = 0; rank < ranks; ++rank) {
    pieces[rank] = slice(whole, start(rank), start(rank + 1) - start(rank));
  }
  return blocks{std::move(pieces)};
}

/// Moves the least data for any number of ranks, in more rounds than halving takes.
template <class Port>
steps reduce_in_pieces(Port& port, buffer in, buffer out, const reduction& operation, int root) {
  const blocks inputs = pieces_of(in, port.size);
  const blocks outputs = pieces_of(out, port.size);
  const buffer mine =
      out.size == in.size ? outputs[port.rank] : port.scratch.like(inputs[port.rank]);
  co_await reduce_scatter_in_pairs(port, inputs, mine, operation);
  if (root == everyone) {
    co_await allgather_within(port, mine, outputs);
  } else {
    co_await gather_directly(port, mine, outputs, root);
  }
}

/// `root` may be `everyone`. Where there is a root, other ranks have an empty `out`.
template <class Port>
steps reduce_within(Port& port, const buffer& in, const buffer& out, const reduction& operation,
                    int root) {
  // With a root, a tree copies least. On two ranks it is a single message, reduced as it arrives,
  // and ranks that take turns on the cores gain nothing from sharing the work.
  const bool may_split = root == everyone ? port.size > 1 : port.size > 2 && !port.crowded;
  if (in.size >= port.limits.split_reduction && may_split) {
    const bool is_cube = std::has_single_bit(static_cast<unsigned>(port.size));
    return !is_cube && !port.is_inter && reduces_in_pairs(port, in, operation)
               ? reduce_in_pieces(port, in, out, operation, root)
               : reduce_by_halving(port, in, out, operation, root);
  }
  if (root != everyone) return reduce_by_tree(port, in, out, operation, root);
  if (port.size == 2) return allreduce_by_exchange(port, in, out, operation);
  return port.crowded || port.size == 1 ? allreduce_by_tree(port, in, out, operation)
                                        : allreduce_by_doubling(port, in, out, operation);
}

}  // namespace mpixx::detail::collective
