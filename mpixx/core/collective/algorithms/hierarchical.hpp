// Two-level algorithms for a group that spans nodes. Each node has a leader, so data crosses the
// network once per node and not once per rank. Each level runs an intracommunicator's algorithm.
#pragma once

#include <algorithm>
#include <memory>

#include "mpixx/core/collective/algorithms/reduce.hpp"
#include "mpixx/core/collective/node_map.hpp"

namespace mpixx::detail::collective {

using shared_node_map = std::shared_ptr<const node_map>;

/// One level of the hierarchy as a communicator: the ranks of this node, or the leaders of all
/// nodes. The root, if there is one, leads its node, and the lowest rank leads any other node.
template <class Whole>
class level_comm : public algorithm_comm {
 public:
  level_comm(Whole& whole, const node_map& nodes, int root, bool between_nodes)
      : algorithm_comm{{}, whole.limits},
        whole_{whole},
        nodes_{nodes},
        root_{root},
        node_ranks_{between_nodes ? nullptr : &nodes.members[nodes.node_of[whole.rank]]} {
    size = remote_size =
        static_cast<int>(node_ranks_ != nullptr ? node_ranks_->size() : nodes.members.size());
    rank = level_rank_of(whole.rank);
    oversubscribed = node_ranks_ != nullptr && nodes.oversubscribed && size > 2 &&
                     static_cast<std::size_t>(size) <= limits.few_crowded_ranks;
  }

  /// The rank at this level that represents a rank of the whole communicator.
  [[nodiscard]] int level_rank_of(int member) const noexcept {
    if (node_ranks_ == nullptr) return member == all_ranks ? all_ranks : nodes_.node_of[member];
    return static_cast<int>(std::ranges::lower_bound(*node_ranks_, member) - node_ranks_->begin());
  }
  [[nodiscard]] int leader_of(int node) const noexcept {
    const bool has_root = root_ != all_ranks && nodes_.node_of[root_] == node;
    return has_root ? root_ : nodes_.members[node].front();
  }
  /// The rank of this node's leader. Only the intra-node level has it.
  [[nodiscard]] int leader() const noexcept {
    return level_rank_of(leader_of(nodes_.node_of[whole_.rank]));
  }

  bool send(int to, const buffer& data) {
    share_failure();
    return whole_.send(member(to), data);
  }
  void receive(int from, const buffer& data, const combination& how = {}) {
    whole_.receive(member(from), data, how);
  }
  // A level has one group, so the remote group is the local one.
  bool send_remote(int to, const buffer& data) { return send(to, data); }
  void receive_remote(int from, const buffer& data) { receive(from, data); }

  [[nodiscard]] bool arrives_in_packets(int from, std::size_t bytes) const noexcept {
    return whole_.arrives_in_packets(member(from), bytes);
  }
  bool round_complete() { return whole_.round_complete(); }
  void resume_when_complete(std::coroutine_handle<> rest) { whole_.resume_when_complete(rest); }
  void end_round() {
    share_failure();
    algorithm_comm::end_round();
    share_failure();
  }

  /// Runs an algorithm at this level, and waits for its transfers even if it throws.
  coroutine run(coroutine algorithm) {
    try {
      co_await algorithm;
    } catch (...) {
      note_failure(std::current_exception());
    }
    co_await end_of_round{*this};
  }

 private:
  [[nodiscard]] int member(int part) const noexcept {
    return node_ranks_ != nullptr ? (*node_ranks_)[part] : leader_of(part);
  }

  void share_failure() noexcept {
    if (failed() == whole_.failed()) return;
    try {
      check();
      whole_.check();
    } catch (...) {
      note_failure(std::current_exception());
      whole_.note_failure(std::current_exception());
    }
  }

  Whole& whole_;
  const node_map& nodes_;
  int root_;
  const std::vector<int>* node_ranks_;
};

template <class Comm>
coroutine broadcast_hierarchical(Comm& comm, shared_node_map nodes, buffer data, int root) {
  level_comm intra_node{comm, *nodes, root, false};
  if (intra_node.rank == intra_node.leader()) {
    level_comm inter_node{comm, *nodes, root, true};
    co_await inter_node.run(broadcast_intra(inter_node, data, inter_node.level_rank_of(root)));
  }
  co_await intra_node.run(broadcast_intra(intra_node, data, intra_node.leader()));
}

/// Works like `reduce_intra`, for a commutative operation or for nodes that are in rank order.
template <class Comm>
coroutine reduce_hierarchical(Comm& comm, shared_node_map nodes, buffer in, buffer out,
                              const reduction& operation, int root) {
  level_comm intra_node{comm, *nodes, root, false};
  const bool is_leader = intra_node.rank == intra_node.leader();
  const bool keeps = root == all_ranks || root == comm.rank;
  const buffer partial = !is_leader ? buffer{} : keeps ? out : comm.scratch.like(in);
  co_await intra_node.run(reduce_intra(intra_node, in, partial, operation, intra_node.leader()));
  if (is_leader) {
    level_comm inter_node{comm, *nodes, root, true};
    const buffer result = keeps ? out : buffer{};
    co_await inter_node.run(
        reduce_intra(inter_node, partial, result, operation, inter_node.level_rank_of(root)));
  }
  if (root == all_ranks)
    co_await intra_node.run(broadcast_intra(intra_node, out, intra_node.leader()));
}

template <class Comm>
coroutine barrier_hierarchical(Comm& comm, shared_node_map nodes) {
  level_comm intra_node{comm, *nodes, all_ranks, false};
  const tree links{intra_node, 0, intra_node.oversubscribed};
  for (int each = 0; each < links.children(); ++each)
    intra_node.receive(links.child(each).rank, {});
  co_await end_of_round{intra_node};
  if (links.is_root()) {
    level_comm inter_node{comm, *nodes, all_ranks, true};
    co_await inter_node.run(barrier_intra(inter_node));
  } else {
    intra_node.send(links.parent(), {});
  }
  co_await intra_node.run(broadcast_by_tree(intra_node, {}, 0));
}

/// Allgathers small, equal blocks. They travel packed, in the order of the nodes.
template <class Comm>
coroutine allgather_hierarchical(Comm& comm, shared_node_map nodes, buffer mine,
                                 const blocks& all) {
  level_comm intra_node{comm, *nodes, all_ranks, false};
  const std::size_t block = all[0].size;
  const buffer packed = comm.scratch.bytes(block * comm.size);
  std::vector<buffer> of_nodes;
  of_nodes.reserve(nodes->members.size());
  for (std::byte* next = packed.base; const std::vector<int>& members : nodes->members) {
    next += of_nodes.emplace_back(buffer::of_bytes(next, block * members.size())).size;
  }
  const buffer ours = of_nodes[nodes->node_of[comm.rank]];
  const blocks of_ranks{buffer::of_bytes(ours.base, block)};
  comm.copy(mine, of_ranks[intra_node.rank]);
  // GCC 12 destroys the value of a conditional expression twice if it is inside a `co_await`.
  coroutine gathering = intra_node.has_few_ranks()
                            ? gather_directly(intra_node, of_ranks[intra_node.rank], of_ranks, 0)
                            : gather_by_tree(intra_node, of_ranks[intra_node.rank], of_ranks, 0);
  co_await intra_node.run(std::move(gathering));
  if (intra_node.rank == 0) {
    level_comm inter_node{comm, *nodes, all_ranks, true};
    const blocks gathered{std::move(of_nodes)};
    co_await inter_node.run(allgather_intra(inter_node, ours, gathered));
  }
  co_await intra_node.run(broadcast_by_tree(intra_node, packed, 0));
  for (std::byte* next = packed.base; const std::vector<int>& members : nodes->members) {
    for (const int rank : members)
      comm.copy(buffer::of_bytes(std::exchange(next, next + block), block), all[rank]);
  }
}

}  // namespace mpixx::detail::collective
