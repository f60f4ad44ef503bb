// The shared state behind a communicator value or handle.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "mpixx/comm/detail/queries.hpp"
#include "mpixx/core/base/object.hpp"
#include "mpixx/core/comm/context.hpp"
#include "mpixx/core/comm/members.hpp"
#include "mpixx/core/engine/jobs/job_ties.hpp"
#include "mpixx/info.hpp"

namespace mpixx::detail {

class lane;
class peer;
class send_buffer;
struct topology;
namespace collective {
class call_series;
class shared_buffer;
class hierarchy;
}  // namespace collective

/// How to reach one rank of a communicator.
struct route {
  peer* to = nullptr;  ///< Found on first use.
  std::uint32_t context = 0;
  /// Which of its shared buffers the rank has given the communicator, or 0 if it had none left.
  std::uint16_t buffer_number = 0;
};

struct comm_state : object, std::enable_shared_from_this<comm_state> {
  /// An intracommunicator whose `routes` start out with this process's own context id.
  static std::shared_ptr<comm_state> make(lane& engine, context_id id, const group& members);
  /// An intercommunicator. `local_half` is a communicator of its own over the local group.
  static std::shared_ptr<comm_state> make(lane& engine, context_id id,
                                          std::shared_ptr<comm_state> local_half,
                                          const group& remote_members);

  comm_state(lane& engine, context_id id, const group& members, const group& addressed);

  /// Gives a state that is not yet connected its groups, and routes with this process's own id.
  void set_groups(group members, group addressed);

  [[nodiscard]] bool is_inter() const noexcept { return local_half != nullptr; }
  [[nodiscard]] int size() const noexcept { return local.size(); }

  /// Gives the route to a rank of `remote` on the main lane, which is held.
  const route& route_to(int to) { return connected(engine, routes.data(), to); }

  /// Gives the lane of point-to-point messages, which may be a side lane. No lane is held.
  lane& message_lane() {
    // Pairs with the release in `choose_message_lane`.
    lane* const chosen = message_lane_.load(std::memory_order_acquire);
    return chosen != nullptr ? *chosen : choose_message_lane();
  }
  /// Gives the message lane, routed through the main lane from now on, so that holding `engine`
  /// holds it too.
  lane& routed_message_lane();
  /// Gives the route of a point-to-point message. The message lane is held.
  const route& message_route_to(int to) {
    return connected(*message_lane_.load(std::memory_order_relaxed), message_routes_, to);
  }

  lane& engine;
  context_id context;
  int rank;
  group local;
  group remote;  ///< What ranks in calls refer to: `local` again, unless this is an
                 ///< intercommunicator.
  std::vector<route> routes;
  std::shared_ptr<comm_state> local_half;
  /// In an intercommunicator, the ids that the local group has given it, and not its local half.
  std::vector<std::uint32_t> local_contexts;
  /// Until this is set, the groups and routes may be provisional. It releases them to the lane.
  std::atomic<bool> is_connected = false;
  /// The program has it before it is connected, and keeps it if that fails.
  bool is_handed_out_early = false;
  /// How many blocking, nonblocking and persistent collectives have been made. The lane guards it.
  std::array<std::uint64_t, 3> collectives_made{};
  /// Null if the blocking collectives use messages only. The world gets its own on first use.
  std::shared_ptr<collective::shared_buffer> shared_buffer;
  /// Null until a nonblocking collective can use shared memory.
  std::shared_ptr<collective::call_series> nonblocking_calls;
  /// Empty until the first collective that needs it. It holds null if it is unknown.
  std::optional<std::shared_ptr<const collective::hierarchy>> hierarchy;
  std::shared_ptr<send_buffer> attached_buffer;
  info hints;
  job_ties ties;  ///< The connections to the other jobs in `remote`.
  std::shared_ptr<const detail::topology> topology;  ///< Null if it has none.
  /// If set, this communicator counts as revoked once that one does. Those made from it inherit it.
  std::shared_ptr<comm_state> revoked_with;
  /// Whether the communicators that are made from this one are revoked with it.
  bool passes_on_revocation = false;
  /// Whether its messages make up a collective, so that any member's failure ends them.
  bool carries_collective = false;

 private:
  const route& connected(lane& over, route* all, int to) {
    if (all[to].to == nullptr) [[unlikely]] {
      connect(over, all[to], to);
    }
    return all[to];
  }
  void connect(lane& over, route& found, int to);
  void make_routes();
  lane& choose_message_lane();

  std::atomic<lane*> message_lane_ = nullptr;
  route* message_routes_ = nullptr;  ///< `routes` or `side_routes_`.
  std::vector<route> side_routes_;
};

likeness compare(const comm_state& left, const comm_state& right) noexcept;

}  // namespace mpixx::detail
