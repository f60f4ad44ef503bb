// The communicator through which collective algorithms use the engine. The lane is held throughout.
#pragma once

#include <bit>
#include <coroutine>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "mpixx/comm/detail/collectives.hpp"
#include "mpixx/core/collective/algorithm_comm.hpp"
#include "mpixx/core/collective/communicator_layout.hpp"
#include "mpixx/core/collective/shared/shared_buffer.hpp"
#include "mpixx/core/comm/comm_state.hpp"
#include "mpixx/core/engine/protocol/receive.hpp"
#include "mpixx/core/engine/protocol/send.hpp"

namespace mpixx::detail::collective {

/// The envelope fields that keep one collective's messages apart from all others.
struct channel {
  std::uint32_t context;  ///< The context under which this process receives.
  int tag;
  /// How often the tag has wrapped. It travels in the bits of the source that a rank leaves free.
  std::uint32_t wraps = 0;
  /// Senders are identified by process, because they have no ranks in a common communicator.
  bool by_process = false;
};

class engine_comm : public algorithm_comm {
 public:
  /// Without a `resumer`, the end of a round blocks and the algorithm is never suspended. Otherwise
  /// the `resumer` is scheduled when the round completes, and must call `resume`.
  engine_comm(comm_state& comm, const channel& own_channel, task* resumer)
      : algorithm_comm{team_of(comm), chosen_thresholds()},
        comm_{comm},
        channel_{own_channel},
        resumer_{resumer} {}

  bool send(int to, const buffer& data) {
    return send_over(is_inter ? *comm_.local_half : comm_, to, data);
  }
  bool send_remote(int to, const buffer& data) { return send_over(comm_, to, data); }

  void receive(int from, const buffer& data, const combination& how = {}) {
    receive_under(is_inter ? comm_.local_half->context.value() : channel_.context,
                  source_of(from, size), from, comm_.local, data, how);
  }
  void receive_remote(int from, const buffer& data) {
    receive_under(channel_.context, source_of(from, remote_size), from, comm_.remote, data, {});
  }

  /// A large message from the network is written straight into its buffer, and not in packets.
  [[nodiscard]] bool arrives_in_packets(int from, std::size_t bytes) const noexcept {
    return bytes <= comm_.engine.eager_limit ||
           comm_.engine.transports.is_local(comm_.local.member(from));
  }

  bool round_complete() {
    if (resumer_ == nullptr) comm_.engine.wait_until([this] { return pending_ == 0; });
    return pending_ == 0;
  }
  void resume_when_complete(std::coroutine_handle<> rest) noexcept { suspended_ = rest; }
  void schedule_resumer() noexcept {
    task_queue& tasks = comm_.engine.tasks;
    calls_program ? tasks.defer(*resumer_) : tasks.schedule(*resumer_);
  }
  void resume() { std::exchange(suspended_, {}).resume(); }

  [[nodiscard, gnu::always_inline]] const hierarchy* layout() const {
    return channel_.by_process ? nullptr : layout_of(comm_, limits);
  }
  [[nodiscard]] comm_state& state() const noexcept { return comm_; }
  /// A blocking call uses the communicator's buffer, and any other the one that it has entered.
  [[gnu::always_inline]] shared_rounds* shared() {
    if (shared_ == nullptr && resumer_ == nullptr && layout() != nullptr) {
      shared_ = shared_buffer::enter(comm_, *layout());
    }
    return shared_;
  }
  void enter_shared_memory(shared_buffer* own) noexcept {
    shared_ = own;
    if (own != nullptr) own->enter(*this);
  }
  void leave_shared_memory() {
    if (shared_ != nullptr) std::exchange(shared_, nullptr)->leave();
  }
  /// Hides `algorithm_comm`'s. After a `process_failure` the call only runs to its end: it sends
  /// nothing, since the others hear of the cause themselves, and waits for nothing.
  void note_failure(const std::exception_ptr& failure) noexcept;
  void forget_failure() noexcept {
    algorithm_comm::forget_failure();
    interruption_ = nullptr;
  }

  [[nodiscard]] neighborhood neighbors() const noexcept;

  /// The algorithm calls the program, so its `resumer` is deferred, and must take the lane.
  bool calls_program = false;

 private:
  class pending_send;
  class pending_receive;

  static const thresholds& chosen_thresholds() {
    static const thresholds& chosen = thresholds::following_settings();
    return chosen;
  }

  static team team_of(const comm_state& comm) {
    return {.rank = comm.rank,
            .size = comm.size(),
            .remote_size = comm.remote.size(),
            .is_inter = comm.is_inter(),
            .oversubscribed = comm.size() > 2 && comm.engine.transports.oversubscribed() &&
                              fits_one_node_of_this_job(comm)};
  }
  static bool fits_one_node_of_this_job(const comm_state& comm);

  /// The source field in the envelopes of a member of a group of `members` ranks. Partitioned
  /// transfers use the sources from 2^29 on.
  [[nodiscard]] int source_of(int member, int members) const noexcept {
    if (channel_.by_process) return source_by_process(member);
    const std::uint32_t wraps = channel_.wraps
                                << std::bit_width(static_cast<unsigned>(members - 1));
    return member | static_cast<int>(wraps % (1U << 29));
  }
  [[nodiscard]] int source_by_process(int member) const noexcept;

  bool send_over(comm_state& comm, int to, const buffer& data) {
    const route& path = comm.route_to(to);
    const envelope key{path.context + 1, source_of(rank, size), channel_.tag};
    if (failed()) [[unlikely]] {
      return interruption_ || start_send(*path.to, key, {});
    }
    return try_send(*path.to, key, data) || start_send(*path.to, key, data);
  }
  bool start_send(peer& to, const envelope& key, const buffer& data);
  void receive_under(std::uint32_t context, int source, int from, const group& senders,
                     const buffer& data, const combination& how);
  void transfer_completed() noexcept;
  [[nodiscard]] std::exception_ptr obstacle_with(process_id other) const noexcept;

  comm_state& comm_;
  channel channel_;
  task* resumer_;
  shared_buffer* shared_ = nullptr;
  std::size_t pending_ = 0;
  std::coroutine_handle<> suspended_;
  std::exception_ptr interruption_;
};

/// Gives what keeps a collective from starting, if anything does. The lane is held.
inline std::exception_ptr obstacle_to_start(const comm_state& comm,
                                            std::uint32_t context) noexcept {
  fault_judge* const faults = comm.engine.faults;
  return faults != nullptr ? faults->obstacle_to_start(comm, context) : nullptr;
}

/// `collective::start` for a caller that holds the lane. The arguments are not checked.
request start_with_lane_held(comm_state& comm, description what, std::function<void()> then = {});

}  // namespace mpixx::detail::collective
