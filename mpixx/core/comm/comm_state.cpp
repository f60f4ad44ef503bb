// Makes and compares communicator states.
#include "mpixx/core/comm/comm_state.hpp"

#include <algorithm>
#include <mutex>

#include "mpixx/core/engine/lane.hpp"

namespace mpixx::detail {

comm_state::comm_state(lane& engine, context_id id, const group& members, const group& addressed)
    : engine{engine},
      context{std::move(id)},
      rank{members.rank()},
      local{members},
      remote{addressed} {
  make_routes();
}

void comm_state::set_groups(group members, group addressed) {
  members.session = addressed.session = local.session;
  rank = members.rank();
  local = std::move(members);
  remote = std::move(addressed);
  ties.cut();
  make_routes();
}

void comm_state::make_routes() {
  routes.assign(remote.size(), route{.context = context.value()});
  for (int each = 0; each < remote.size(); ++each) {
    if (const auto job = remote.member(each).job; job != engine.self().job) ties.add(job);
  }
}

std::shared_ptr<comm_state> comm_state::make(lane& engine, context_id id, const group& members) {
  auto made = std::make_shared<comm_state>(engine, std::move(id), members, members);
  made->context.assign(made);
  return made;
}

std::shared_ptr<comm_state> comm_state::make(lane& engine, context_id id,
                                             std::shared_ptr<comm_state> local_half,
                                             const group& remote_members) {
  auto made =
      std::make_shared<comm_state>(engine, std::move(id), local_half->local, remote_members);
  made->local_half = std::move(local_half);
  made->context.assign(made);
  return made;
}

void comm_state::connect(lane& over, route& found, int to) {
  found.to = &over.peer_of(remote.member(to));
}

/// Every member sees the same ids and machines, and so makes the same choice.
lane& comm_state::choose_message_lane() {
  const std::scoped_lock held{engine};
  if (lane* const chosen = message_lane_.load(std::memory_order_relaxed)) return *chosen;
  bool on_side = !is_inter();
  for (int each = 0; on_side && each < size(); ++each) {
    on_side = context_id::side_lane_in(routes[each].context) != 0 &&
              engine.transports.is_local(local.member(each));
  }
  if (on_side) {
    engine.helper.start();
    for (const route& each : routes) side_routes_.push_back({.context = each.context});
  }
  lane& chosen = on_side ? engine.sides[context_id::side_lane_in(routes[0].context)] : engine;
  message_routes_ = on_side ? side_routes_.data() : routes.data();
  message_lane_.store(&chosen, std::memory_order_release);
  return chosen;
}

lane& comm_state::routed_message_lane() {
  message_lane().side.route_through_main_lane();
  return message_lane();
}

int own_rank(const comm_state& comm) noexcept { return comm.rank; }

int local_size(const comm_state& comm) noexcept { return comm.size(); }

std::size_t ranks_addressed(const comm_state& comm) noexcept {
  return static_cast<std::size_t>(comm.remote.size());
}

bool is_intercommunicator(const comm_state& comm) noexcept { return comm.is_inter(); }

std::shared_ptr<comm_state> keeper_of(comm_state& comm) { return comm.shared_from_this(); }

likeness compare(const comm_state& left, const comm_state& right) noexcept {
  if (&left == &right) return likeness::identical;
  if (left.is_inter() != right.is_inter()) return likeness::unequal;
  return std::max(
      {likeness::congruent, compare(left.local, right.local), compare(left.remote, right.remote)});
}

}  // namespace mpixx::detail
