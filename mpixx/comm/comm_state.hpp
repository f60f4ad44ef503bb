// The shared state behind a communicator value or handle.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "mpixx/base/info.hpp"
#include "mpixx/base/object.hpp"
#include "mpixx/comm/context.hpp"
#include "mpixx/comm/group.hpp"
#include "mpixx/engine/job_ties.hpp"

namespace mpixx::detail {

class lane;
class peer;
class send_buffer;
struct topology;
namespace collective {
class board;
}  // namespace collective

/// How to reach one rank of a communicator.
struct route {
  peer* to = nullptr;  ///< Found on first use.
  std::uint32_t context = 0;
};

struct comm_state : object, std::enable_shared_from_this<comm_state> {
  /// An intracommunicator whose ranks will be reachable once `set_contexts` has been called.
  static std::shared_ptr<comm_state> make(lane& home, context_id id, const group& members);
  /// An intercommunicator. `local_half` is a communicator of its own over the local group.
  static std::shared_ptr<comm_state> make(lane& home, context_id id,
                                          std::shared_ptr<comm_state> local_half,
                                          const group& remote_members);

  comm_state(lane& home, context_id id, const group& members, const group& addressed);

  /// The context id of each rank in `remote`. Until then, all are taken to have ours.
  void set_contexts(std::span<const std::uint32_t> contexts) noexcept;

  [[nodiscard]] bool is_inter() const noexcept { return local_half != nullptr; }
  [[nodiscard]] int size() const noexcept { return local.size(); }

  /// The lane is held, and `to` is a rank of `remote`.
  const route& route_to(int to) {
    const route& found = routes[to];
    if (found.to == nullptr) [[unlikely]] {
      connect(to);
    }
    return found;
  }

  lane& home;
  context_id context;
  int rank;
  group local;
  group remote;  ///< What ranks in calls refer to: `local` again, unless this is an
                 ///< intercommunicator.
  std::vector<route> routes;
  std::shared_ptr<comm_state> local_half;
  std::uint32_t collectives_started = 0;  ///< Guarded by the lane.
  int calls_before_board = 16;            ///< Negative once it is settled whether there is one.
  std::shared_ptr<collective::board> board;
  std::shared_ptr<send_buffer> attached_buffer;
  info hints;
  job_ties ties;                                     ///< To the other jobs in `remote`.
  std::shared_ptr<const detail::topology> topology;  ///< Null if it has none.

 private:
  void connect(int to);
};

likeness compare(const comm_state& left, const comm_state& right) noexcept;

}  // namespace mpixx::detail
