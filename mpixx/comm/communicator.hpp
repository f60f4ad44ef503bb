// The communicator of the native API. Each family of its operations has a header in calls/.
#pragma once

#include <cstddef>
#include <cstdint>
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
#include "mpixx/comm/detail/queries.hpp"
#include "mpixx/comm/group.hpp"
#include "mpixx/comm/program.hpp"

namespace mpixx {
namespace detail {

/// The ranks that `whole` gives those of `members` whom it has.
template <class Rank>
std::vector<Rank> ranks_within(const group& members, const group& whole) {
  std::vector<Rank> ranks;
  for (int each = 0; each < members.size(); ++each) {
    if (const int rank = members.translate(each, whole); rank != undefined) ranks.push_back(rank);
  }
  return ranks;
}

}  // namespace detail

/// A group of ranks, and a context in which they communicate. A copy shares the communicator, and
/// never communicates; `duplicate` does. The last copy frees it, without waiting for other ranks.
///
/// Each base class is a family of calls. Most calls have four forms: `send` blocks, `start_send`
/// gives a `request`, `persistent_send` gives one that is inactive, and `async_send` takes an Asio
/// completion token. Data is a value, a range, a view or a `typed_span`.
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
  /// Makes the null communicator, which refuses every call.
  communicator() = default;
  explicit communicator(std::shared_ptr<detail::comm_state> state);

  /// Is false for the null communicator.
  explicit operator bool() const noexcept { return state_ != nullptr; }

  /// The calling process's rank.
  [[nodiscard]] int rank() const { return detail::own_rank(state()); }
  /// The number of ranks in the local group.
  [[nodiscard]] int size() const { return detail::local_size(state()); }
  /// The local group.
  [[nodiscard]] mpixx::group group() const;

  /// The name that messages and tools show.
  [[nodiscard]] std::string name() const;
  /// Sets that name, in this process only.
  void set_name(std::string name) const;
  /// The hints that the communicator was made with.
  [[nodiscard]] info hints() const;
  /// Adds to those hints, or replaces their values.
  void set_hints(const info& hints) const;

  /// Collectively makes a communicator with the same ranks, whose messages never meet this one's.
  [[nodiscard]] communicator duplicate(info hints = {}) const;
  /// The nonblocking form of `duplicate`.
  [[nodiscard]] pending<communicator> start_duplicate(info hints = {}) const;
  /// The asynchronous form of `duplicate`.
  template <class Token = detail::default_token>
  auto async_duplicate(Token&& token = {}) const {
    return detail::launch_async<void>(std::forward<Token>(token), *this, [](const auto& original) {
      return original.start_duplicate();
    });
  }
  /// Collectively divides the communicator. Ranks of one color stay together, in the order of their
  /// keys and then of their ranks. The color `undefined` gives the null communicator.
  [[nodiscard]] communicator split(int color, int key = 0) const;
  /// Collectively divides the communicator so that ranks that can share memory stay together.
  [[nodiscard]] communicator split_shared(int key = 0) const;
  /// Collectively divides the communicator so that ranks that are bound to one part of a machine,
  /// such as a "NUMANode" or an "L3Cache", stay together. The others get the null communicator.
  [[nodiscard]] communicator split_by_hardware(std::string_view resource, int key = 0) const;
  /// Collectively makes a communicator of `members`. Other ranks get the null communicator.
  [[nodiscard]] communicator create(const mpixx::group& members) const;
  /// Makes a communicator of `members`, who alone call this.
  [[nodiscard]] communicator create_group(const mpixx::group& members, tag label = tag{0}) const;

  /// Collectively makes an intercommunicator to another group, whose leader has the rank
  /// `remote_leader` in `bridge`.
  [[nodiscard]] communicator create_inter(root local_leader, const communicator& bridge,
                                          to remote_leader, tag label = tag{0}) const;
  /// Whether this is an intercommunicator.
  [[nodiscard]] bool is_inter() const { return detail::is_intercommunicator(state()); }
  /// The number of ranks that calls address. Those of an intracommunicator are its own.
  [[nodiscard]] int remote_size() const {
    return static_cast<int>(detail::ranks_addressed(state()));
  }
  /// The group of the ranks that calls address.
  [[nodiscard]] mpixx::group remote_group() const;
  /// Collectively joins both groups of an intercommunicator. The group that says `high` comes
  /// second.
  [[nodiscard]] communicator merge(bool high = false) const;

  // `spawn`, `accept` and `connect` are collective, and give an intercommunicator to the other job.
  // Their other arguments matter only at the leader.

  /// Starts a new job of these programs.
  template <class Later = void>
  [[nodiscard]] communicator spawn(const std::vector<detail::when_used<program, Later>>& programs,
                                   root leader = root{0}) const {
    return spawn_listed(programs, leader);
  }
  /// Waits for another job to connect to a `port`.
  [[nodiscard]] communicator accept(std::string_view port_name, root leader = root{0}) const;
  /// Connects to a job that accepts on that port.
  [[nodiscard]] communicator connect(std::string_view port_name, root leader = root{0},
                                     const info& hints = {}) const;
  /// Collectively ends the connection, so that either job may end without the other. This copy
  /// becomes null.
  void disconnect();

  /// Gives this communicator's buffered sends `memory` to copy their data to.
  void attach_buffer(std::span<std::byte> memory) const;
  /// Lets this communicator's buffered sends allocate memory as they need it.
  void attach_buffer() const;
  /// Waits until the buffered messages have left, and gives up the buffer.
  void detach_buffer() const;

  // The members below mitigate failures. mpixx/algorithms/with_recovery.hpp wraps them.

  /// Ends the pending operations of every rank with a `process_failure`, and all later ones but
  /// `agree` and `shrink`. One rank alone may call this.
  void revoke() const;
  /// Whether this rank has revoked the communicator, or has heard that another has.
  [[nodiscard]] bool is_revoked() const;
  /// The ranks that calls address and that are known to have failed, in the order of the news.
  template <class Later = void>
  [[nodiscard]] std::vector<detail::when_used<int, Later>> failed_ranks() const {
    return detail::ranks_within<detail::when_used<int, Later>>(failed_group(), remote_group());
  }
  /// The members, of either group, that are known to have failed, in the order of the news.
  [[nodiscard]] mpixx::group failed_group() const;
  /// Lets wildcard receives and agreements pass over the first `count` of the `failed_group`, by
  /// default all of it. It gives the number of failures that are acknowledged by now.
  int acknowledge_failures(int count = INT32_MAX) const;  // NOLINT(modernize-use-nodiscard)
  /// Collectively gives every survivor the bitwise and of the survivors' flags. If a rank has
  /// failed that some have not acknowledged, it throws a `process_failure` at all of them.
  [[nodiscard]] int agree(int flags) const;
  /// The nonblocking form of `agree`.
  [[nodiscard]] pending<int> start_agree(int flags) const;
  /// The asynchronous form of `agree`.
  template <class Token = detail::default_token>
  auto async_agree(int flags, Token&& token = {}) const {
    return detail::launch_async<void>(std::forward<Token>(token), *this,
                                      [flags](const auto& on) { return on.start_agree(flags); });
  }
  /// Collectively makes a communicator of the survivors, in their order. It has no topology.
  [[nodiscard]] communicator shrink() const;
  /// The nonblocking form of `shrink`.
  [[nodiscard]] pending<communicator> start_shrink() const;
  /// The asynchronous form of `shrink`.
  template <class Token = detail::default_token>
  auto async_shrink(Token&& token = {}) const {
    return detail::launch_async<void>(std::forward<Token>(token), *this,
                                      [](const auto& on) { return on.start_shrink(); });
  }

  /// Ends every process of the job.
  [[noreturn]] void abort(int exit_status) const noexcept;

  /// `state` and `shared_state` serve the library.
  [[nodiscard]] detail::comm_state& state() const {
    if (state_ == nullptr) [[unlikely]] {
      refuse_null();
    }
    return *state_;
  }
  [[nodiscard]] const std::shared_ptr<detail::comm_state>& shared_state() const noexcept {
    return state_;
  }

  /// Whether both share one communicator.
  friend bool operator==(const communicator& left, const communicator& right) noexcept {
    return left.state_ == right.state_;
  }
  /// Compares two communicators, as MPI_Comm_compare does.
  friend likeness compare(const communicator& left, const communicator& right);

 private:
  [[noreturn]] static void refuse_null();
  [[nodiscard]] communicator spawn_listed(std::span<const program> programs, root leader) const;

  std::shared_ptr<detail::comm_state> state_;
};

}  // namespace mpixx
