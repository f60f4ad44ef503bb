// Algorithms that follow the hierarchy, so that data enters and leaves each domain once.
//
// A step on one host goes through shared memory if it can. Otherwise each of the host's levels runs
// an intracommunicator's algorithm, as the leaders of the hosts always do.
#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "mpixx/core/collective/algorithms/level_comm.hpp"
#include "mpixx/core/collective/algorithms/reduce.hpp"
#include "mpixx/core/collective/algorithms/shared_memory.hpp"

namespace mpixx::detail::collective {

inline constexpr std::size_t longest_eager = 64 << 10;

inline std::size_t ranks_on_host(const team& ranks, const hierarchy& layout) noexcept {
  return layout.members[layout.host_of[ranks.rank]].size();
}

/// Rounds through shared memory wait for every rank, whereas short messages let a rank run ahead.
/// Between two ranks, and where they take turns on the cores, messages copy no more.
inline bool reduce_may_share(const team& ranks, const hierarchy& layout,
                             std::size_t bytes) noexcept {
  return bytes > longest_eager && !layout.oversubscribed && ranks_on_host(ranks, layout) > 2;
}

/// A tree over many ranks copies all data at each of its levels, so it gives way sooner.
inline bool broadcast_may_share(const algorithm_comm& comm, const hierarchy& layout,
                                std::size_t bytes) noexcept {
  const bool has_many = ranks_on_host(comm, layout) > comm.limits.few_ranks;
  return reduce_may_share(comm, layout, has_many ? 4 * bytes : bytes);
}

template <class Comm>
shared_rounds* shared_for_broadcast(Comm& comm, const hierarchy& layout, std::size_t bytes) {
  return broadcast_may_share(comm, layout, bytes) ? comm.shared() : nullptr;
}

template <class Comm>
coroutine broadcast_by_levels(Comm& comm, const hierarchy& layout, std::vector<level> levels,
                              buffer data) {
  for (; !levels.empty(); levels.pop_back()) {
    level_comm part{comm, levels.back(), layout.oversubscribed};
    co_await part.run(broadcast_intra(part, data, levels.back().leader));
  }
}

/// Spreads the data of the host's leader, through `shared` unless that is null.
template <class Comm>
coroutine broadcast_on_host(Comm& comm, const hierarchy& layout, shared_rounds* shared,
                            const buffer& data, int root) {
  const auto by_messages = [&comm, &layout, data, root] {
    // Long data is split among all ranks, which levels would do one after the other.
    const bool as_one = data.size >= comm.limits.split_broadcast;
    if (layout.is_flat()) return broadcast_intra(comm, data, root);
    return broadcast_by_levels(comm, layout, layout.levels_on_host(comm.rank, root, as_one), data);
  };
  if (shared == nullptr) return by_messages();
  return or_else(*shared,
                 broadcast_shared(comm, *shared, data, layout.host_leader(comm.rank, root)),
                 by_messages);
}

template <class Comm>
coroutine broadcast_across_hosts(Comm& comm, const hierarchy& layout, buffer data, int root) {
  if (const auto leaders = layout.level_between_hosts(comm.rank, root)) {
    level_comm network{comm, *leaders};
    co_await network.run(broadcast_intra(network, data, leaders->leader));
  }
  shared_rounds* const shared = shared_for_broadcast(comm, layout, data.size);
  co_await broadcast_on_host(comm, layout, shared, data, root);
}

/// Reduces to the leader of the last level, or with `to_all` to every rank.
template <class Comm>
coroutine reduce_by_levels(Comm& comm, const hierarchy& layout, std::vector<level> levels,
                           buffer in, buffer out, const reduction& operation, bool to_all) {
  if (levels.empty()) comm.copy(in, out);
  for (const level& each : levels) {
    const int root = to_all && each.spans_host ? all_ranks : each.leader;
    const bool keeps = root == all_ranks || !each.is_led();
    if (keeps && out.size != in.size) out = comm.scratch.like(in);
    const buffer result = keeps ? out : buffer{};
    level_comm part{comm, each, layout.oversubscribed};
    co_await part.run(reduce_intra(part, in, result, operation, root));
    in = out;
  }
  if (!to_all) co_return;
  std::erase_if(levels, [](const level& each) { return each.spans_host; });
  co_await broadcast_by_levels(comm, layout, std::move(levels), out);
}

template <class Comm>
coroutine reduce_on_host_by_messages(Comm& comm, const hierarchy& layout, const buffer& in,
                                     const buffer& out, const reduction& operation, int root) {
  // Halving long data among all ranks already does most of the work between near ones.
  const bool as_one = in.size >= comm.limits.split_reduction ||
                      !(operation.commutative() || layout.domains_in_rank_order);
  if (layout.is_flat() || (as_one && layout.has_one_host())) {
    return reduce_intra(comm, in, out, operation, root);
  }
  return reduce_by_levels(comm, layout, layout.levels_on_host(comm.rank, root, as_one), in, out,
                          operation, root == all_ranks);
}

/// Reduces the data of this host's ranks. `root` is one of them, and alone has an `out`, or is
/// `all_ranks`.
template <class Comm>
[[gnu::always_inline]] inline coroutine reduce_on_host(Comm& comm, const hierarchy& layout,
                                                       shared_rounds* shared, const buffer& in,
                                                       const buffer& out,
                                                       const reduction& operation, int root) {
  if (shared == nullptr) {
    return layout.is_flat() ? reduce_intra(comm, in, out, operation, root)
                            : reduce_on_host_by_messages(comm, layout, in, out, operation, root);
  }
  coroutine attempt = reduce_shared(comm, *shared, in, out, *operation.as_predefined(), root);
  return or_else(*shared, std::move(attempt), [&comm, &layout, in, out, &operation, root] {
    return reduce_on_host_by_messages(comm, layout, in, out, operation, root);
  });
}

/// Gives the shared memory for a reduction, or null if it must use messages.
template <class Comm>
[[gnu::always_inline]] inline shared_rounds* shared_for(Comm& comm, const hierarchy& layout,
                                                        const reduction& operation,
                                                        std::size_t bytes, int root) {
  if (!operation.as_predefined()) return nullptr;
  return root == all_ranks || reduce_may_share(comm, layout, bytes) ? comm.shared() : nullptr;
}

/// Works like `reduce_intra`, for a commutative operation or for hosts that are in rank order.
template <class Comm>
coroutine reduce_across_hosts(Comm& comm, const hierarchy& layout, buffer in, buffer out,
                              const reduction& operation, int root) {
  const auto leaders = layout.level_between_hosts(comm.rank, root);
  const bool keeps = root == all_ranks || root == comm.rank;
  const buffer partial = !leaders ? buffer{} : keeps ? out : comm.scratch.like(in);
  shared_rounds* const shared = shared_for(comm, layout, operation, in.size, root);
  co_await reduce_on_host(comm, layout, shared, in, partial, operation,
                          layout.host_leader(comm.rank, root));
  if (leaders) {
    level_comm network{comm, *leaders};
    const buffer result = keeps ? out : buffer{};
    const int target = root == all_ranks ? all_ranks : leaders->leader;
    co_await network.run(reduce_intra(network, partial, result, operation, target));
  }
  if (root == all_ranks) co_await broadcast_on_host(comm, layout, shared, out, root);
}

/// The ranks report to their leaders, the top level passes a barrier, and the leaders release them.
template <class Comm>
coroutine barrier_by_levels(Comm& comm, const hierarchy& layout) {
  std::vector<level> levels = layout.levels_on_host(comm.rank, all_ranks, false);
  std::optional<level> top = layout.level_between_hosts(comm.rank, all_ranks);
  if (layout.has_one_host() && levels.back().spans_host) {
    top = levels.back();
    levels.pop_back();
  }
  shared_rounds* const shared = comm.shared();
  if (shared != nullptr) {
    levels.clear();
    co_await barrier_shared(comm, *shared);
  }
  for (const level& each : levels) {
    for (int part = 1; !each.is_led() && part < std::ssize(each.lowest); ++part) {
      comm.receive(each.lowest[part], {});
    }
    if (each.is_led()) comm.send(each.leading_rank, {});
    co_await end_of_round{comm};
  }
  if (top) {
    level_comm part{comm, *top, layout.has_one_host() && layout.oversubscribed};
    co_await part.run(barrier_intra(part));
  }
  if (shared != nullptr) {
    co_await barrier_shared(comm, *shared);
    // A leader that has failed declines, and only a message can then release its ranks.
    if (shared->declined()) levels = layout.levels_on_host(comm.rank, all_ranks, false);
  }
  co_await broadcast_by_levels(comm, layout, std::move(levels), {});
}

/// Divides `packed` into the blocks of each host's ranks, in the order of the hosts.
inline std::vector<buffer> parts_of_hosts(const hierarchy& layout, const blocks& packed) {
  std::vector<buffer> parts;
  parts.reserve(layout.members.size());
  for (int first = 0; const std::vector<int>& members : layout.members) {
    parts.push_back(packed.run(first, static_cast<int>(members.size())));
    first += static_cast<int>(members.size());
  }
  return parts;
}

/// Calls `action` with each rank, and with its index in the order of the hosts.
template <class Action>
void for_ranks_by_host(const hierarchy& layout, Action action) {
  for (int index = 0; const std::vector<int>& members : layout.members) {
    for (const int rank : members) action(rank, index++);
  }
}

inline blocks packed_blocks(algorithm_comm& comm, std::size_t bytes, std::size_t count) {
  return blocks{buffer::of_bytes(comm.scratch.bytes(bytes * count).base, bytes)};
}

/// Allgathers small, equal blocks. They travel packed, in the order of the hosts.
template <class Comm>
coroutine allgather_across_hosts(Comm& comm, const hierarchy& layout, buffer mine,
                                 const blocks& all) {
  const blocks packed = packed_blocks(comm, all[0].size, comm.size);
  const blocks of_hosts{parts_of_hosts(layout, packed)};
  const buffer ours = of_hosts[layout.host_of[comm.rank]];
  const blocks of_ranks{buffer::of_bytes(ours.base, all[0].size)};
  const std::vector<level> host = layout.levels_on_host(comm.rank, all_ranks, true);
  const buffer own = of_ranks[host.empty() ? 0 : host[0].own];
  comm.copy(mine, own);
  if (!host.empty()) {
    level_comm part{comm, host[0], layout.oversubscribed};
    // GCC 12 destroys the value of a conditional expression twice if it is inside a `co_await`.
    coroutine gathering = part.has_few_ranks() ? gather_directly(part, own, of_ranks, 0)
                                               : gather_by_tree(part, own, of_ranks, 0);
    co_await part.run(std::move(gathering));
  }
  if (const auto leaders = layout.level_between_hosts(comm.rank, all_ranks)) {
    level_comm network{comm, *leaders};
    co_await network.run(allgather_intra(network, ours, of_hosts));
  }
  const buffer whole = packed.run(0, comm.size);
  co_await broadcast_on_host(comm, layout, comm.shared(), whole, all_ranks);
  for_ranks_by_host(layout, [&](int rank, int index) { comm.copy(packed[index], all[rank]); });
}

/// Exchanges small, equal blocks, with one message from each host to each other. A host's ranks
/// share that work: each is the agent for some hosts, and collects and delivers their blocks.
template <class Comm>
coroutine alltoall_across_hosts(Comm& comm, const hierarchy& layout, const blocks& out,
                                const blocks& in) {
  struct agency {
    int partner;    ///< The other host's agent for this host.
    int remote;     ///< The number of that host's ranks.
    blocks here;    ///< A run of blocks from each rank of this host, and later for each.
    blocks theirs;  ///< A run of blocks from each rank of the other host.
  };
  const std::size_t bytes = in[0].size;
  const std::size_t hosts = layout.members.size();
  const std::size_t own_host = layout.host_of[comm.rank];
  const std::vector<int>& ours = layout.members[own_host];
  const int local = static_cast<int>(ours.size());
  const auto agent = [&](std::size_t host, std::size_t for_host) {
    return layout.members[host][for_host * layout.members[host].size() / hosts];
  };
  const blocks packed = packed_blocks(comm, bytes, comm.size);
  const std::vector<buffer> parts = parts_of_hosts(layout, packed);
  std::vector<agency> agencies;
  for (std::size_t host = 0; host < hosts; ++host) {
    if (agent(own_host, host) != comm.rank) continue;
    const std::size_t remote = layout.members[host].size();
    agencies.push_back({agent(host, own_host), static_cast<int>(remote),
                        packed_blocks(comm, bytes, local * remote),
                        packed_blocks(comm, bytes, local * remote)});
  }

  for_ranks_by_host(layout, [&](int rank, int index) { comm.copy(out[rank], packed[index]); });
  for (std::size_t host = 0; host < hosts; ++host) comm.send(agent(own_host, host), parts[host]);
  for (const auto& [partner, remote, here, theirs] : agencies) {
    for (int each = 0; each < local; ++each) {
      comm.receive(ours[each], here.run(each * remote, remote));
    }
  }
  co_await end_of_round{comm};

  for (const auto& [partner, remote, here, theirs] : agencies) {
    comm.receive(partner, theirs.run(0, local * remote));
    comm.send(partner, here.run(0, local * remote));
  }
  co_await end_of_round{comm};

  for (std::size_t host = 0; host < hosts; ++host) comm.receive(agent(own_host, host), parts[host]);
  for (const auto& [partner, remote, here, theirs] : agencies) {
    for (int to = 0; to < local; ++to) {
      for (int from = 0; from < remote; ++from) {
        copy_run(here[to * remote + from].base, theirs[from * local + to].base, bytes);
      }
      comm.send(ours[to], here.run(to * remote, remote));
    }
  }
  co_await end_of_round{comm};
  for_ranks_by_host(layout, [&](int rank, int index) { comm.copy(packed[index], in[rank]); });
}

}  // namespace mpixx::detail::collective
