// Builds a communicator's node map from the launcher's process mapping, on its first collective.
#include "mpixx/core/collective/node_map.hpp"

#include <unordered_map>

#include "mpixx/core/boot/job.hpp"
#include "mpixx/core/comm/comm_state.hpp"
#include "mpixx/core/comm/runtime.hpp"
#include "mpixx/core/engine/lane.hpp"

namespace mpixx::detail::collective {
namespace {

/// Returns null for a communicator that spans jobs, since the nodes of another job are unknown.
std::shared_ptr<const node_map> build_node_map(const comm_state& comm, job& processes) {
  if (std::ssize(processes.local_ranks()) == processes.size()) return nullptr;
  std::vector<int> names(comm.size());
  for (int rank = 0; rank < comm.size(); ++rank) {
    const process_id member = comm.local.member(rank);
    if (member.job != comm.engine.self().job) return nullptr;
    names[rank] = processes.machine_of(member.rank);
  }
  auto nodes = std::make_shared<node_map>(names);
  nodes->oversubscribed = comm.engine.transports.oversubscribed();
  return nodes->members.size() == 1 || nodes->members.size() == names.size() ? nullptr : nodes;
}

}  // namespace

node_map::node_map(std::span<const int> names) {
  std::unordered_map<int, int> numbers;
  node_of.reserve(names.size());
  for (int rank = 0; const int name : names) {
    const auto [found, fresh] = numbers.try_emplace(name, members.size());
    if (fresh) members.emplace_back();
    in_rank_order = in_rank_order && (fresh || found->second == node_of.back());
    node_of.push_back(found->second);
    members[found->second].push_back(rank++);
  }
}

std::shared_ptr<const node_map> node_map::of(comm_state& comm) {
  if (!comm.nodes) comm.nodes = build_node_map(comm, runtime::current()->processes());
  return *comm.nodes;
}

}  // namespace mpixx::detail::collective
