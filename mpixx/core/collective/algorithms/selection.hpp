// Selects and starts the algorithm for a call, whose description must outlive the algorithm.
//
// Every rank must make the same choice, so it depends only on the team, on its hierarchy and on
// sizes in bytes.
#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <optional>
#include <type_traits>
#include <variant>
#include <vector>

#include "mpixx/comm/detail/descriptions.hpp"
#include "mpixx/core/collective/algorithms/alltoall.hpp"
#include "mpixx/core/collective/algorithms/hierarchical.hpp"
#include "mpixx/core/collective/algorithms/intercommunicator.hpp"
#include "mpixx/core/collective/algorithms/scan.hpp"

namespace mpixx::detail::collective {

/// The shared memory of a communicator that lies on one host, or null.
template <class Comm>
[[gnu::always_inline]] inline shared_rounds* shared_by_all(Comm& comm) {
  const hierarchy* const layout = comm.layout();
  return layout != nullptr && layout->has_one_host() ? comm.shared() : nullptr;
}

template <class Comm>
coroutine perform(Comm& comm, const barrier& /*what*/) {
  if (shared_rounds* const shared = shared_by_all(comm)) return barrier_shared(comm, *shared);
  if (const hierarchy* layout = comm.layout(); layout != nullptr && !layout->is_flat()) {
    return barrier_by_levels(comm, *layout);
  }
  return comm.is_inter ? barrier_inter(comm) : barrier_intra(comm);
}

template <class Comm>
coroutine perform(Comm& comm, const broadcast& what) {
  if (comm.is_inter) return broadcast_inter(comm, what.data, what.root);
  const hierarchy* const layout = comm.layout();
  if (layout == nullptr) return broadcast_intra(comm, what.data, what.root);
  if (!layout->has_one_host()) return broadcast_across_hosts(comm, *layout, what.data, what.root);
  return broadcast_on_host(comm, *layout, shared_for_broadcast(comm, *layout, what.data.size),
                           what.data, what.root);
}

template <class Comm>
coroutine perform(Comm& comm, const gather& what) {
  const buffer mine = what.in_place ? what.receive[comm.rank] : what.send;
  return !what.varying && forwards_blocks(comm, mine.size)
             ? gather_by_tree(comm, mine, what.receive, what.root)
             : gather_directly(comm, mine, what.receive, what.root);
}

template <class Comm>
coroutine perform(Comm& comm, const scatter& what) {
  const buffer mine = what.in_place ? what.send[comm.rank] : what.receive;
  return !what.varying && forwards_blocks(comm, mine.size)
             ? scatter_by_tree(comm, what.send, mine, what.root)
             : scatter_directly(comm, what.send, mine, what.root);
}

/// Whether a round's way through the levels of a large host, or a read from each of its ranks,
/// would take longer than the few messages of Bruck's algorithms.
template <class Comm>
bool has_many_levels(Comm& comm) {
  const hierarchy* const layout = comm.layout();
  return layout != nullptr && !layout->is_flat() && !layout->oversubscribed;
}

/// The choice goes by the size that is `sent`, since some ranks may have spare room.
template <class Comm>
bool allgather_may_share(Comm& comm, const blocks& all, std::size_t sent) {
  if (!all.equal()) return false;
  // A longer block that has only one reader is faster as a message.
  if (comm.size == 2) return sent <= 1 << 10;
  return sent >= 64 || !has_many_levels(comm);
}

template <class Comm>
bool alltoall_may_share(Comm& comm, const blocks& out) {
  // Varying blocks gain nothing between two ranks, and among many ranks are often empty.
  if (!out.equal()) return comm.size > 2 && comm.has_few_ranks();
  return out[0].size >= 128 || !has_many_levels(comm);
}

template <class Comm>
coroutine allgather_local_group(Comm& comm, const buffer& mine, const blocks& all) {
  const hierarchy* const layout = all.equal() ? comm.layout() : nullptr;
  if (layout != nullptr && !layout->has_one_host() && all[0].size < comm.limits.direct_block) {
    return allgather_across_hosts(comm, *layout, mine, all);
  }
  const auto by_messages = [&comm, mine, &all] { return allgather_intra(comm, mine, all); };
  shared_rounds* const shared =
      allgather_may_share(comm, all, mine.size) ? shared_by_all(comm) : nullptr;
  return shared == nullptr
             ? by_messages()
             : or_else(*shared, allgather_shared(comm, *shared, mine, all), by_messages);
}

template <class Comm>
coroutine perform(Comm& comm, const allgather& what) {
  if (comm.is_inter) return allgather_inter(comm, what.send, what.receive);
  return allgather_local_group(comm, what.in_place ? what.receive[comm.rank] : what.send,
                               what.receive);
}

template <class Comm>
coroutine perform(Comm& comm, const allgather_both_groups& what) {
  co_await allgather_local_group(comm, what.send, what.local);
  if (comm.is_inter) {
    co_await exchange_through_leaders(comm, what.local.run(0, comm.size),
                                      what.remote.run(0, comm.remote_size));
  }
}

template <class Comm>
coroutine alltoall_by_messages(Comm& comm, const blocks& out, const blocks& in) {
  if (comm.has_few_ranks() || comm.is_inter || !in.equal() ||
      in[0].size >= comm.limits.direct_alltoall) {
    return alltoall_pairwise(comm, out, in);
  }
  // Bruck's algorithm takes fewer messages where a rank would be the agent for many hosts.
  const hierarchy* const layout = comm.layout();
  const std::size_t hosts = layout != nullptr ? layout->members.size() : 1;
  return hosts > 1 && hosts * hosts <= comm.limits.few_ranks * comm.size
             ? alltoall_across_hosts(comm, *layout, out, in)
             : alltoall_bruck(comm, out, in);
}

template <class Comm>
coroutine perform(Comm& comm, const alltoall& what) {
  const blocks& out = what.in_place ? what.receive : what.send;
  const blocks& in = what.receive;
  const auto by_messages = [&comm, &out, &in] { return alltoall_by_messages(comm, out, in); };
  shared_rounds* const shared = alltoall_may_share(comm, out) ? shared_by_all(comm) : nullptr;
  return shared == nullptr ? by_messages()
                           : or_else(*shared, alltoall_shared(comm, *shared, out, in), by_messages);
}

template <class Comm>
[[gnu::always_inline]] inline coroutine reduce_local_group(Comm& comm, const buffer& in,
                                                           const buffer& out,
                                                           const reduction& operation, int root) {
  const hierarchy* const layout = comm.layout();
  if (layout == nullptr || !(layout->hosts_in_rank_order || operation.commutative())) {
    return reduce_intra(comm, in, out, operation, root);
  }
  if (!layout->has_one_host()) return reduce_across_hosts(comm, *layout, in, out, operation, root);
  return reduce_on_host(comm, *layout, shared_for(comm, *layout, operation, in.size, root), in, out,
                        operation, root);
}

template <class Comm>
coroutine perform(Comm& comm, const reduce& what) {
  const buffer& in = what.in_place ? what.receive : what.send;
  const buffer out = is_root(comm, what.root) ? what.receive : buffer{};
  return comm.is_inter ? reduce_inter(comm, in, out, what.operation, what.root)
                       : reduce_local_group(comm, in, out, what.operation, what.root);
}

template <class Comm>
[[gnu::always_inline]] inline coroutine allreduce_into(Comm& comm, const buffer& in,
                                                       const buffer& out,
                                                       const reduction& operation) {
  return comm.is_inter ? allreduce_inter(comm, in, out, operation)
                       : reduce_local_group(comm, in, out, operation, all_ranks);
}

template <class Comm>
coroutine perform(Comm& comm, const allreduce& what) {
  return allreduce_into(comm, what.in_place ? what.receive : what.send, what.receive,
                        what.operation);
}

/// Divides `whole`, which is shaped like the input, into the block that each rank receives.
inline blocks pieces_for(const reduce_scatter& what, const buffer& whole) {
  if (what.counts.empty()) return blocks{slice(whole, 0, what.receive.count())};
  std::vector<buffer> pieces;
  pieces.reserve(what.counts.size());
  std::int64_t first = 0;
  for (const std::int64_t count : what.counts) {
    pieces.push_back(slice(whole, first, count));
    first += count;
  }
  return blocks{std::move(pieces)};
}

template <class Comm>
coroutine reduce_scatter_in_steps(Comm& comm, const reduce_scatter& what) {
  buffer result = what.receive;
  if (!comm.is_inter && suits_pairwise(comm, what.send, what.operation)) {
    const blocks pieces = pieces_for(what, what.send);
    if (what.in_place && comm.rank != 0) result = comm.scratch.like(result);
    co_await reduce_scatter_pairwise(comm, pieces, result, what.operation);
  } else {
    const buffer whole = comm.scratch.like(what.send);
    co_await allreduce_into(comm, what.send, whole, what.operation);
    result = pieces_for(what, whole)[comm.rank];
  }
  comm.copy(result, what.receive);
}

template <class Comm>
coroutine perform(Comm& comm, const reduce_scatter& what) {
  // Between many ranks, pairwise messages would take each rank's data across every domain.
  const auto operation = what.operation.as_predefined();
  const bool suits = operation &&
                     what.send.size >= std::max<std::size_t>(comm.limits.split_reduction, 1) &&
                     !comm.has_few_ranks();
  shared_rounds* const shared = suits ? shared_by_all(comm) : nullptr;
  const auto in_steps = [&comm, &what] { return reduce_scatter_in_steps(comm, what); };
  if (shared == nullptr) return in_steps();
  const std::int64_t before =
      what.counts.empty() ? comm.rank * what.receive.count()
                          : std::reduce(what.counts.begin(), what.counts.begin() + comm.rank);
  const auto first = static_cast<std::size_t>(before * what.send.type->size);
  return or_else(*shared,
                 reduce_scatter_shared(comm, *shared, what.send, what.receive, *operation, first),
                 in_steps);
}

template <class Comm>
coroutine perform(Comm& comm, const scan& what) {
  const buffer& in = what.in_place ? what.receive : what.send;
  return what.exclusive ? exclusive_scan(comm, in, what.receive, what.operation)
                        : scan_from(comm, in, what.receive, what.operation, 0);
}

template <class Comm>
coroutine perform(Comm& comm, const neighbor_allgather& what) {
  return exchange_with_neighbors(
      comm, comm.neighbors(), [&what](int /*index*/) { return what.send; }, what.receive);
}

template <class Comm>
coroutine perform(Comm& comm, const neighbor_alltoall& what) {
  return exchange_with_neighbors(
      comm, comm.neighbors(), [&what](int index) { return what.send[index]; }, what.receive);
}

/// The bytes that a nonblocking or persistent call would move through shared memory, or nothing if
/// it is not to try. All ranks of a host answer alike.
template <class Comm>
std::optional<std::size_t> bytes_to_share(Comm& comm, const description& what) {
  const hierarchy* const layout = comm.layout();
  if (layout == nullptr || ranks_on_host(comm, *layout) < 2) return std::nullopt;
  const auto when = [](bool shares, std::size_t bytes) {
    return shares ? std::optional{bytes} : std::nullopt;
  };
  const auto of_blocks = [&](bool may_share, std::size_t block) {
    return when(layout->has_one_host() && may_share && block <= largest_shared_block,
                block * comm.size);
  };
  const auto of_call = [&]<class Call>(const Call& call) -> std::optional<std::size_t> {
    if constexpr (requires { call.operation; }) {
      if (!call.operation.as_predefined()) return std::nullopt;
    }
    if constexpr (std::is_same_v<Call, barrier>) {
      return 0;
    } else if constexpr (std::is_same_v<Call, broadcast>) {
      return when(broadcast_may_share(comm, *layout, call.data.size), call.data.size);
    } else if constexpr (std::is_same_v<Call, reduce>) {
      const std::size_t bytes = (call.in_place ? call.receive : call.send).size;
      return when(reduce_may_share(comm, *layout, bytes), bytes);
    } else if constexpr (std::is_same_v<Call, allreduce>) {
      return call.receive.size;
    } else if constexpr (std::is_same_v<Call, reduce_scatter>) {
      return when(!suits_pairwise(comm, call.send, call.operation) ||
                      (layout->has_one_host() && !comm.has_few_ranks()),
                  call.send.size);
    } else if constexpr (std::is_same_v<Call, allgather>) {
      const std::size_t sent = (call.in_place ? call.receive[comm.rank] : call.send).size;
      return of_blocks(allgather_may_share(comm, call.receive, sent), sent);
    } else if constexpr (std::is_same_v<Call, alltoall>) {
      const blocks& out = call.in_place ? call.receive : call.send;
      return of_blocks(out.equal() && alltoall_may_share(comm, out), out[0].size);
    } else {
      return std::nullopt;
    }
  };
  return std::visit(of_call, what);
}

template <class Comm>
coroutine perform_described(Comm& comm, const description& what) {
  comm.call = &what;
  return std::visit([&comm](const auto& described) { return perform(comm, described); }, what);
}

}  // namespace mpixx::detail::collective
