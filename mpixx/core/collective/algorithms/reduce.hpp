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
#include "mpixx/core/collective/hierarchy.hpp"

namespace mpixx::detail::collective {

/// Only the root needs `out`. Another rank that has an `out` keeps its partial results there.
template <class Comm>
coroutine reduce_by_tree(Comm& comm, buffer in, buffer out, const reduction& operation, int root) {
  const tree links{comm, root, comm.oversubscribed && in.size < comm.limits.split_reduction};
  if (out.size != in.size && links.children() != 0) out = comm.scratch.like(in);
  for (int each = 0; each < links.children(); ++each) {
    const int child = links.child(each).rank;
    receive_and_reduce(comm, child, {operation, in, out, comm.rank < child});
    co_await end_of_round{comm};
    in = out;
  }
  if (links.is_root()) {
    comm.copy(in, out);
  } else {
    comm.send(links.parent(), in);
    co_await end_of_round{comm};
  }
}

template <class Comm>
coroutine allreduce_by_tree(Comm& comm, buffer in, buffer out, const reduction& operation) {
  co_await reduce_by_tree(comm, in, out, operation, 0);
  co_await broadcast_by_tree(comm, out, 0);
}

/// Arranges any number of ranks as a hypercube. The first ranks pair up to make the number a power
/// of two, and one rank of each pair takes the corner: the root if it is in the pair.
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

/// Recursive doubling for two ranks, without the bookkeeping that would be much of its time.
template <class Comm>
coroutine allreduce_by_exchange(Comm& comm, buffer in, buffer out, const reduction& operation) {
  exchange_and_reduce(comm, comm.rank ^ 1, comm.rank ^ 1, {operation, in, out, comm.rank == 0});
  co_await end_of_round{comm};
}

/// Recursive doubling: partners exchange their whole partial results along each dimension in turn.
template <class Comm>
coroutine allreduce_by_doubling(Comm& comm, buffer in, buffer out, const reduction& operation) {
  const hypercube cube{comm, all_ranks};
  const int corner = cube.corner_of(comm.rank);
  if (cube.rank_at(corner) != comm.rank) {
    // The result cannot arrive before the partner has all of `in`, so `out` may be `in`.
    comm.send(comm.rank ^ 1, in);
    comm.receive(comm.rank ^ 1, out);
    co_await end_of_round{comm};
    co_return;
  }
  if (cube.is_paired(comm.rank)) {
    receive_and_reduce(comm, comm.rank ^ 1, {operation, in, out, true});
    co_await end_of_round{comm};
    in = out;
  }
  for (int bit = 1; bit < cube.corners; bit *= 2) {
    const int partner = cube.rank_at(corner ^ bit);
    exchange_and_reduce(comm, partner, partner, {operation, in, out, comm.rank < partner});
    co_await end_of_round{comm};
    in = out;
  }
  if (cube.is_paired(comm.rank)) {
    comm.send(comm.rank ^ 1, out);
    co_await end_of_round{comm};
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
template <class Comm>
coroutine reduce_rabenseifner(Comm& comm, buffer in, buffer out, const reduction& operation,
                              int root) {
  const hypercube cube{comm, root};
  const int corner = cube.corner_of(comm.rank);
  if (cube.rank_at(corner) != comm.rank) {
    comm.send(comm.rank ^ 1, in);
    if (root == all_ranks) comm.receive(comm.rank ^ 1, out);
    co_await end_of_round{comm};
    co_return;
  }
  if (out.size != in.size) out = comm.scratch.like(in);
  if (cube.is_paired(comm.rank)) {
    receive_and_reduce(comm, comm.rank ^ 1, {operation, in, out, comm.rank % 2 == 0});
    co_await end_of_round{comm};
    in = out;
  }
  for (int bit = 1; bit < cube.corners; bit *= 2) {
    const int partner = cube.rank_at(corner ^ bit);
    comm.send(partner, share_of(in, corner ^ bit, bit));
    receive_and_reduce(
        comm, partner,
        {operation, share_of(in, corner, bit), share_of(out, corner, bit), comm.rank < partner});
    co_await end_of_round{comm};
    in = out;
  }
  for (int bit = cube.corners / 2; bit != 0; bit /= 2) {
    const int partner = cube.rank_at(corner ^ bit);
    const bool keeps = root == all_ranks || ((cube.corner_of(root) ^ corner) & bit) == 0;
    if (root == all_ranks || !keeps) comm.send(partner, share_of(out, corner, bit));
    if (keeps) comm.receive(partner, share_of(out, corner ^ bit, bit));
    co_await end_of_round{comm};
    if (!keeps) co_return;
  }
  if (root == all_ranks && cube.is_paired(comm.rank)) {
    comm.send(comm.rank ^ 1, out);
    co_await end_of_round{comm};
  }
}

/// Each rank receives its piece from every other rank in turn. The operation must be commutative,
/// there must be at least two ranks, and `out` must overlap no other rank's piece.
template <class Comm>
coroutine reduce_scatter_pairwise(Comm& comm, const blocks& pieces, buffer out,
                                  const reduction& operation) {
  for (int distance = 1; distance < comm.size; ++distance) {
    comm.send(comm.ahead(distance), pieces[comm.ahead(distance)]);
    receive_and_reduce(comm, comm.ahead(-distance),
                       {operation, distance == 1 ? pieces[comm.rank] : out, out, false});
    co_await end_of_round{comm};
  }
}

/// Whether `reduce_scatter_pairwise` applies, and its messages would be large enough.
inline bool suits_pairwise(const algorithm_comm& comm, const buffer& in,
                           const reduction& operation) {
  return operation.commutative() && comm.size > 1 &&
         in.size / comm.size >= comm.limits.direct_block;
}

/// Divides a buffer into a nearly equal run of elements for each rank.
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

/// Reduce-scatters and then gathers. That moves the least data for any number of ranks, but takes
/// more rounds than Rabenseifner's algorithm.
template <class Comm>
coroutine reduce_scatter_then_gather(Comm& comm, buffer in, buffer out, const reduction& operation,
                                     int root) {
  const blocks inputs = pieces_of(in, comm.size);
  const blocks outputs = pieces_of(out, comm.size);
  const buffer mine =
      out.size == in.size ? outputs[comm.rank] : comm.scratch.like(inputs[comm.rank]);
  co_await reduce_scatter_pairwise(comm, inputs, mine, operation);
  if (root == all_ranks) {
    co_await allgather_intra(comm, mine, outputs);
  } else {
    co_await gather_directly(comm, mine, outputs, root);
  }
}

/// Selects the algorithm of a reduce, or of an allreduce if `root` is `all_ranks`. In a reduce,
/// only the root has an `out`.
template <class Comm>
coroutine reduce_intra(Comm& comm, const buffer& in, const buffer& out, const reduction& operation,
                       int root) {
  // For a reduce, a tree copies least. On two ranks it is a single message, reduced as it arrives,
  // and oversubscribed ranks gain nothing from sharing the work.
  const bool may_split = root == all_ranks ? comm.size > 1 : comm.size > 2 && !comm.oversubscribed;
  // Two ranks that split send no less, so only a long or costly reduction repays the second round.
  const std::size_t factor = comm.size == 2 && operation.as_predefined() ? 8 : 1;
  if (in.size / factor >= comm.limits.split_reduction && may_split) {
    const bool is_cube = std::has_single_bit(static_cast<unsigned>(comm.size));
    return !is_cube && !comm.is_inter && suits_pairwise(comm, in, operation)
               ? reduce_scatter_then_gather(comm, in, out, operation, root)
               : reduce_rabenseifner(comm, in, out, operation, root);
  }
  if (root != all_ranks) return reduce_by_tree(comm, in, out, operation, root);
  if (comm.size == 2) return allreduce_by_exchange(comm, in, out, operation);
  return comm.oversubscribed || comm.size == 1 ? allreduce_by_tree(comm, in, out, operation)
                                               : allreduce_by_doubling(comm, in, out, operation);
}

}  // namespace mpixx::detail::collective
