// The shared state behind a communicator value or handle.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include "mpixx/comm/detail/context.hpp"
#include "mpixx/comm/detail/job_ties.hpp"
#include "mpixx/comm/group.hpp"
#include "mpixx/detail/object.hpp"
#include "mpixx/info.hpp"

namespace mpixx::detail {

class lane;
class peer;
class send_buffer;
struct topology;
namespace collective {
class shared_buffer;
struct node_map;
}  // namespace collective

/// How to reach one rank of a communicator.
struct route {
  peer* to = nullptr;  ///< Found on first use.
  std::uint32_t context = 0;
};

struct comm_state : object, std::enable_shared_from_this<comm_state> {
  /// An intracommunicator whose `routes` start out with this process's own context id.
  static std::shared_ptr<comm_state> make(lane& home, context_id id, const group& members);
  /// An intercommunicator. `local_half` is a communicator of its own over the local group.
  static std::shared_ptr<comm_state> make(lane& home, context_id id,
                                          std::shared_ptr<comm_state> local_half,
                                          const group& remote_members);

  comm_state(lane& home, context_id id, const group& members, const group& addressed);

  [[nodiscard]] bool is_inter() const noexcept { return local_half != nullptr; }
  [[nodiscard]] int size() const noexcept { return local.size(); }

  /// The lane is held, and `to` is a rank of `remote`.
  const route& route_to(int to) { return connected(home, routes.data(), to); }

  /// The lane of point-to-point messages, which may be a side lane. No lane is held.
  lane& message_lane() {
    // Pairs with the release in `choose_message_lane`.
    lane* const chosen = message_lane_.load(std::memory_order_acquire);
    return chosen != nullptr ? *chosen : choose_message_lane();
  }
  /// The same, tied for good, so that holding `home` holds it too.
  lane& routed_message_lane();
  /// That lane is held.
  const route& message_route_to(int to) {
    return connected(*message_lane_.load(std::memory_order_relaxed), message_routes_, to);
  }

  lane& home;
  context_id context;
  int rank;
  group local;
  group remote;  ///< What ranks in calls refer to: `local` again, unless this is an
                 ///< intercommunicator.
  unchecked::vector<route> routes;
  std::shared_ptr<comm_state> local_half;
  // The lane guards these two. A persistent request keeps its number for as long as it lives.
  std::uint64_t collectives_started = 0;
  std::uint64_t persistent_collectives_made = 0;
  int calls_before_shared_buffer = 16;  ///< Negative once it is settled whether there is one.
  std::shared_ptr<collective::shared_buffer> shared_buffer;
  std::shared_ptr<send_buffer> attached_buffer;
  info hints;
  job_ties ties;                                     ///< To the other jobs in `remote`.
  std::shared_ptr<const detail::topology> topology;  ///< Null if it has none.

 private:
  const route& connected(lane& over, route* all, int to) {
    if (all[to].to == nullptr) [[unlikely]] {
      connect(over, all[to], to);
    }
    return all[to];
  }
  void connect(lane& over, route& found, int to);
  lane& choose_message_lane();

  std::atomic<lane*> message_lane_ = nullptr;
  route* message_routes_ = nullptr;  ///< `routes` or `side_routes_`.
  unchecked::vector<route> side_routes_;

  friend struct collective::node_map;
  std::optional<std::shared_ptr<const collective::node_map>> node_map_;
};

likeness compare(const comm_state& left, const comm_state& right) noexcept;

}  // namespace mpixx::detail
