// The port through which collective algorithms use the engine. The lane is held throughout.
#pragma once

#include <bit>
#include <coroutine>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "mpixx/comm/detail/comm_state.hpp"
#include "mpixx/core/collective/algorithms/alltoall.hpp"
#include "mpixx/core/collective/machines.hpp"
#include "mpixx/core/collective/port.hpp"
#include "mpixx/core/engine/protocol/receive.hpp"
#include "mpixx/core/engine/protocol/send.hpp"

namespace mpixx::detail::collective {

/// What keeps one collective's messages from all others.
struct channel {
  std::uint32_t context;  ///< The communicator's, under which this process receives.
  int tag;
  /// How often the tags have come round. It travels in the bits that the sender's rank leaves free.
  std::uint32_t lap = 0;
  /// Senders are named by their process, because they have no ranks in a common communicator.
  bool apart = false;
};

class lane_port : public port_base {
 public:
  /// With no `resumer`, the end of a step waits on the spot and the algorithm is never suspended.
  /// Otherwise that task is scheduled when `resume` is due.
  lane_port(comm_state& comm, const channel& way, task* resumer)
      : port_base{team_of(comm), chosen_thresholds()}, comm_{comm}, way_{way}, resumer_{resumer} {}

  bool send(int to, const buffer& data) {
    return send_over(is_inter ? *comm_.local_half : comm_, to, data);
  }
  bool send_remote(int to, const buffer& data) { return send_over(comm_, to, data); }

  void receive(int from, const buffer& data, const combination& how = {}) {
    receive_under(is_inter ? comm_.local_half->context.value() : way_.context, name_of(from, size),
                  from, data, how);
  }
  void receive_remote(int from, const buffer& data) {
    receive_under(way_.context, name_of(from, remote_size), from, data, {});
  }

  /// A network writes a large message straight to where it belongs.
  [[nodiscard]] bool arrives_in_packets(int from, std::size_t bytes) const noexcept {
    return bytes <= comm_.home.eager_limit ||
           comm_.home.transports.is_local(comm_.local.member(from));
  }

  bool step_complete() {
    if (resumer_ == nullptr) comm_.home.wait_until([this] { return pending_ == 0; });
    return pending_ == 0;
  }
  void resume_when_complete(std::coroutine_handle<> rest) noexcept { suspended_ = rest; }
  void resume() { std::exchange(suspended_, {}).resume(); }

  [[nodiscard]] std::shared_ptr<const machine_layout> machines() const {
    const bool may_span =
        size > 2 && comm_.home.transports.has_network() && !is_inter && !way_.apart;
    return may_span ? machine_layout::of(comm_) : nullptr;
  }
  [[nodiscard]] neighborhood neighbors() const noexcept;

 private:
  class departure;
  class arrival;

  static const thresholds& chosen_thresholds() {
    static const thresholds& chosen = thresholds::following_settings();
    return chosen;
  }

  static team team_of(const comm_state& comm) {
    return {.rank = comm.rank,
            .size = comm.size(),
            .remote_size = comm.remote.size(),
            .is_inter = comm.is_inter(),
            .crowded =
                comm.size() > 2 && comm.home.transports.crowded() && shares_crowded_machine(comm)};
  }
  static bool shares_crowded_machine(const comm_state& comm);

  /// The source in the envelopes of a member of a group with so many `members`. Partitioned
  /// transfers have the names from 2^29 on.
  [[nodiscard]] int name_of(int member, int members) const noexcept {
    if (way_.apart) return name_apart(member);
    const std::uint32_t laps = way_.lap << std::bit_width(static_cast<unsigned>(members - 1));
    return member | static_cast<int>(laps % (1U << 29));
  }
  [[nodiscard]] int name_apart(int member) const noexcept;

  bool send_over(comm_state& comm, int to, const buffer& data) {
    const route& path = comm.route_to(to);
    const envelope key{path.context + 1, name_of(rank, size), way_.tag};
    if (failed()) [[unlikely]] {
      return start_send(*path.to, key, {});
    }
    return try_send(*path.to, key, data) || start_send(*path.to, key, data);
  }
  bool start_send(peer& to, const envelope& key, const buffer& data);
  void receive_under(std::uint32_t context, int source, int from, const buffer& data,
                     const combination& how);
  void transfer_completed() noexcept;

  comm_state& comm_;
  channel way_;
  task* resumer_;
  std::size_t pending_ = 0;
  std::coroutine_handle<> suspended_;
};

}  // namespace mpixx::detail::collective
