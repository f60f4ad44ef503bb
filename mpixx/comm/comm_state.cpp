// Makes and compares communicator states.
#include "mpixx/comm/comm_state.hpp"

#include <algorithm>

#include "mpixx/engine/lane.hpp"

namespace mpixx::detail {

comm_state::comm_state(lane& home, context_id id, const group& members, const group& addressed)
    : home{home},
      context{std::move(id)},
      rank{members.rank()},
      local{members},
      remote{addressed},
      routes(addressed.size(), route{.context = context.value()}) {
  for (int each = 0; each < remote.size(); ++each) {
    if (const auto job = remote.member(each).job; job != home.self().job) ties.add(job);
  }
}

std::shared_ptr<comm_state> comm_state::make(lane& home, context_id id, const group& members) {
  auto made = std::make_shared<comm_state>(home, std::move(id), members, members);
  made->context.assign(made);
  return made;
}

std::shared_ptr<comm_state> comm_state::make(lane& home, context_id id,
                                             std::shared_ptr<comm_state> local_half,
                                             const group& remote_members) {
  auto made = std::make_shared<comm_state>(home, std::move(id), local_half->local, remote_members);
  made->local_half = std::move(local_half);
  made->context.assign(made);
  return made;
}

void comm_state::set_contexts(std::span<const std::uint32_t> contexts) noexcept {
  for (std::size_t each = 0; each < routes.size(); ++each) routes[each].context = contexts[each];
}

void comm_state::connect(int to) { routes[to].to = &home.peer_of(remote.member(to)); }

likeness compare(const comm_state& left, const comm_state& right) noexcept {
  if (&left == &right) return likeness::identical;
  if (left.is_inter() != right.is_inter()) return likeness::unequal;
  return std::max(
      {likeness::congruent, compare(left.local, right.local), compare(left.remote, right.remote)});
}

}  // namespace mpixx::detail
