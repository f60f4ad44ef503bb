// Works a communicator's layout out from the launcher's, on its first collective.
#include "mpixx/core/collective/machines.hpp"

#include <unordered_map>

#include "mpixx/comm/detail/comm_state.hpp"
#include "mpixx/comm/detail/runtime.hpp"
#include "mpixx/core/boot/job.hpp"
#include "mpixx/core/engine/lane.hpp"

namespace mpixx::detail::collective {
namespace {

/// Nobody knows where the processes of another job are.
std::shared_ptr<const machine_layout> work_out(const comm_state& comm, job& processes) {
  if (std::ssize(processes.local_ranks()) == processes.size()) return nullptr;
  std::vector<int> names(comm.size());
  for (int rank = 0; rank < comm.size(); ++rank) {
    const process_id member = comm.local.member(rank);
    if (member.job != comm.home.self().job) return nullptr;
    names[rank] = processes.machine_of(member.rank);
  }
  auto layout = std::make_shared<machine_layout>(names);
  layout->crowded = comm.home.transports.crowded();
  return layout->members.size() == 1 || layout->members.size() == names.size() ? nullptr : layout;
}

}  // namespace

machine_layout::machine_layout(std::span<const int> names) {
  std::unordered_map<int, int> numbers;
  machine_of.reserve(names.size());
  for (int rank = 0; const int name : names) {
    const auto [found, fresh] = numbers.try_emplace(name, members.size());
    if (fresh) members.emplace_back();
    in_rank_order = in_rank_order && (fresh || found->second == machine_of.back());
    machine_of.push_back(found->second);
    members[found->second].push_back(rank++);
  }
}

std::shared_ptr<const machine_layout> machine_layout::of(comm_state& comm) {
  if (!comm.machines_) comm.machines_ = work_out(comm, runtime::current()->processes());
  return *comm.machines_;
}

}  // namespace mpixx::detail::collective
