// The communicator of the native API. Each family of its operations has a header in calls/.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <utility>

#include "mpixx/comm/calls/allgathers.hpp"
#include "mpixx/comm/calls/alltoalls.hpp"
#include "mpixx/comm/calls/broadcasts.hpp"
#include "mpixx/comm/calls/exchanges.hpp"
#include "mpixx/comm/calls/gathers.hpp"
#include "mpixx/comm/calls/partitions.hpp"
#include "mpixx/comm/calls/receives.hpp"
#include "mpixx/comm/calls/reduce_scatters.hpp"
#include "mpixx/comm/calls/reductions.hpp"
#include "mpixx/comm/calls/scans.hpp"
#include "mpixx/comm/calls/scatters.hpp"
#include "mpixx/comm/calls/sends.hpp"
#include "mpixx/comm/detail/comm_state.hpp"
#include "mpixx/comm/program.hpp"

namespace mpixx {

/// A copy shares the communicator, and never communicates; `duplicate` does. The last copy frees
/// it, without waiting for other ranks.
class communicator : public detail::send_calls<communicator>,
                     public detail::receive_calls<communicator>,
                     public detail::exchange_calls<communicator>,
                     public detail::partitioned_calls<communicator>,
                     public detail::broadcast_calls<communicator>,
                     public detail::gather_calls<communicator>,
                     public detail::allgather_calls<communicator>,
                     public detail::scatter_calls<communicator>,
                     public detail::alltoall_calls<communicator>,
                     public detail::reduce_calls<communicator>,
                     public detail::scan_calls<communicator>,
                     public detail::reduce_scatter_calls<communicator> {
 public:
  /// The null communicator, which refuses every call.
  communicator() = default;
  explicit communicator(std::shared_ptr<detail::comm_state> state);

  explicit operator bool() const noexcept { return state_ != nullptr; }

  [[nodiscard]] int rank() const { return state().rank; }
  [[nodiscard]] int size() const { return state().size(); }
  [[nodiscard]] mpixx::group group() const { return state().local; }

  [[nodiscard]] std::string name() const { return state().name; }
  void set_name(std::string name) const { state().name = std::move(name); }
  [[nodiscard]] info hints() const { return state().hints; }

  [[nodiscard]] communicator duplicate(info hints = {}) const;
  [[nodiscard]] pending<communicator> start_duplicate(info hints = {}) const;
  template <class Token = detail::default_token>
  auto async_duplicate(Token&& token = {}) const {
    return detail::launch_async<void>(std::forward<Token>(token), *this, [](const auto& original) {
      return original.start_duplicate();
    });
  }
  /// Ranks of one color stay together, in the order of their keys and then of their ranks. The
  /// color `undefined` gives the null communicator.
  [[nodiscard]] communicator split(int color, int key = 0) const;
  /// Ranks that can share memory stay together.
  [[nodiscard]] communicator split_shared(int key = 0) const;
  /// Ranks that are bound to one such part of a machine as "NUMANode" or "L3Cache" stay together.
  /// The others get the null communicator.
  [[nodiscard]] communicator split_by_hardware(std::string_view resource, int key = 0) const;
  /// Every rank calls this. One that is not among `members` gets the null communicator.
  [[nodiscard]] communicator create(const mpixx::group& members) const;
  /// Only `members` call this.
  [[nodiscard]] communicator create_group(const mpixx::group& members, tag label = tag{0}) const;

  /// An intercommunicator to another group, whose leader has the rank `remote_leader` in `bridge`.
  [[nodiscard]] communicator create_inter(root local_leader, const communicator& bridge,
                                          to remote_leader, tag label = tag{0}) const;
  [[nodiscard]] bool is_inter() const { return state().is_inter(); }
  /// The ranks that calls address. Those of an intracommunicator are its own.
  [[nodiscard]] int remote_size() const { return state().remote.size(); }
  [[nodiscard]] mpixx::group remote_group() const { return state().remote; }
  /// Both groups of an intercommunicator as one. The group that says `high` comes second.
  [[nodiscard]] communicator merge(bool high = false) const;

  // Each of these three is collective, and gives an intercommunicator to the other job. The other
  // arguments matter only at the root.
  [[nodiscard]] communicator spawn(const std::vector<program>& programs,
                                   root leader = root{0}) const {
    return spawn_listed(programs, leader);
  }
  [[nodiscard]] communicator accept(std::string_view port_name, root leader = root{0}) const;
  [[nodiscard]] communicator connect(std::string_view port_name, root leader = root{0},
                                     const info& hints = {}) const;
  /// Collective. Afterwards either job may end without the other, and this copy is null.
  void disconnect();

  /// Buffered sends on this communicator copy to `memory`, or to memory allocated as needed.
  void attach_buffer(std::span<std::byte> memory) const;
  void attach_buffer() const;
  /// Waits until the buffered messages have left.
  void detach_buffer() const;

  /// Ends every process of the job.
  [[noreturn]] void abort(int exit_status) const noexcept;

  [[nodiscard]] detail::comm_state& state() const {
    if (state_ == nullptr) [[unlikely]] {
      refuse_null();
    }
    return *state_;
  }
  [[nodiscard]] const std::shared_ptr<detail::comm_state>& shared_state() const noexcept {
    return state_;
  }

  /// Whether both are the same object.
  friend bool operator==(const communicator& left, const communicator& right) noexcept {
    return left.state_ == right.state_;
  }
  friend likeness compare(const communicator& left, const communicator& right) {
    return compare(left.state(), right.state());
  }

 private:
  [[noreturn]] static void refuse_null();
  [[nodiscard]] communicator spawn_listed(std::span<const program> programs, root leader) const;

  std::shared_ptr<detail::comm_state> state_;
};

}  // namespace mpixx
