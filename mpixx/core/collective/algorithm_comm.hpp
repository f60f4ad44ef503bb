// The communicator as a collective algorithm sees it.
//
// An algorithm is a coroutine templated over a `Comm`, so that it runs both on the engine and on
// the tests' simulator. A `Comm` derives from `algorithm_comm` and adds:
//
//   bool send(int to, const buffer&)            returns true if the buffer may be changed at once
//   void receive(int from, const buffer&, const combination& = {})
//   send_remote, receive_remote                 address the remote group of an intercommunicator
//   bool arrives_in_packets(int from, size_t)   if false, reducing on arrival would cost a copy
//   bool round_complete()                       whether every started transfer has completed
//   void resume_when_complete(std::coroutine_handle<>)
//   const hierarchy* layout()                   is null if it is unknown or of no use
//   shared_rounds* shared()                     is null unless this host's ranks can share memory
//   neighborhood neighbors()                    serves the neighbourhood collectives
//
// An algorithm works in rounds: it starts some transfers, and awaits `end_of_round`. Messages
// between two ranks match in the order in which they were started.
#pragma once

#include <coroutine>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <optional>
#include <span>

#include "mpixx/comm/detail/descriptions.hpp"
#include "mpixx/core/collective/coroutine.hpp"
#include "mpixx/core/collective/scratch.hpp"
#include "mpixx/core/engine/protocol/receive.hpp"
#include "mpixx/core/reduce/reduction.hpp"
#include "mpixx/type/detail/copy.hpp"
#include "mpixx/type/reduction.hpp"

namespace mpixx::detail::collective {

/// The sizes at which one algorithm gives way to another. Each is explained by its setting.
struct thresholds {
  std::size_t split_reduction;
  std::size_t split_broadcast;
  std::size_t direct_block;
  std::size_t direct_alltoall;
  std::size_t few_ranks;
  std::size_t few_crowded_ranks;

  static thresholds from_settings();
  /// The process's thresholds, which are updated when a tool changes a setting through MPI_T.
  static const thresholds& following_settings();
};

/// The ranks that take part in a collective.
struct team {
  int rank = 0;
  int size = 1;
  int remote_size = 1;  ///< Equals `size` except on an intercommunicator.
  bool is_inter = false;
  /// The ranks share one node with too few cores, so each round costs context switches.
  bool oversubscribed = false;
};

/// A rank's neighbours in a topology. A neighbour may be `proc_null`, or appear several times.
struct neighborhood {
  std::span<const int> sources{};
  std::span<const int> destinations{};
  /// The lists hold the lower and the upper neighbour in each dimension of a grid.
  bool cartesian = false;
};

/// Whether two buffers of one algorithm describe the same memory.
inline bool same_place(const buffer& one, const buffer& other) noexcept {
  return one.base == other.base && one.type == other.type;
}

/// `count` elements of `whole`, from `first` on.
inline buffer slice(const buffer& whole, std::int64_t first, std::int64_t count) noexcept {
  return {displaced(whole.base, first * whole.type->extent), count, *whole.type};
}

/// Asks for `result` to be set to a message reduced with `operand`, which may be `result`.
struct local_reduction {
  const reduction& operation;
  const buffer& operand;
  const buffer& result;
  bool operand_is_left;
};

/// A reduction's kernel, or null unless it has one and both buffers are contiguous on the host.
inline kernel kernel_of(const local_reduction& how) {
  return how.operand.is_host_run() && how.result.is_host_run()
             ? kernel_for(how.operation, *how.result.type)
             : nullptr;
}

/// The part of a `Comm` that does not communicate. It outlives every transfer, so its scratch
/// memory is safe even if the algorithm ends with an exception.
class algorithm_comm : public team {
 public:
  algorithm_comm(const team& members, const thresholds& limits) noexcept
      : team{members}, limits{limits} {}

  /// Whether there are so few ranks that sending to each is better than forwarding along a tree.
  [[nodiscard]] bool has_few_ranks() const noexcept {
    return oversubscribed || static_cast<std::size_t>(size) <= limits.few_ranks;
  }
  /// The rank `distance` places further around the ring, for a distance from `-size` to `size`.
  [[nodiscard]] int ahead(int distance) const noexcept {
    const int other = rank + distance;
    return other < 0 ? other + size : other >= size ? other - size : other;
  }

  static bool arrives_in_packets(int /*from*/, std::size_t /*bytes*/) noexcept { return true; }

  /// Copies this rank's own block, and checks its size as that of a message.
  void copy(const buffer& from, const buffer& to) {
    if (from.size != to.size) [[unlikely]] {
      note_mismatch(rank, from.size, to.size);
    }
    if (from.size <= to.size && !same_place(from, to)) detail::copy(from, to, from.size);
  }

  /// Returns where to receive the round's one message that is reduced when the round ends.
  buffer reduce_later(const local_reduction& how);

  void end_round() {
    if (deferred_) finish_reduction();
    round_scratch.clear();
  }

  /// A rank that has failed carries on, so that no rank hangs. It sends only empty messages, so
  /// that the ranks that depend on it fail too.
  [[nodiscard]] bool failed() const noexcept { return mismatch_ || failure_; }
  void note_mismatch(int from, std::size_t sent, std::size_t expected) noexcept;
  void note_failure(const std::exception_ptr& failure) noexcept {
    if (!failed()) failure_ = failure;
  }
  /// Throws the first failure, if there was one.
  void check() const {
    if (failed()) [[unlikely]] {
      throw_failure();
    }
  }
  void forget_failure() noexcept {
    mismatch_.reset();
    failure_ = nullptr;
  }

  const thresholds& limits;
  const description* call = nullptr;  ///< It says where a short message is no mismatch.
  scratch_memory scratch;             ///< Lasts until the collective ends.
  scratch_memory round_scratch;       ///< Lasts until this round ends.

 private:
  struct mismatch {
    int from;
    std::size_t sent;
    std::size_t expected;
  };
  struct deferred_reduction {
    const reduction* operation;
    buffer operand;
    buffer result;
    buffer message;
    bool operand_is_left;
  };

  void finish_reduction() noexcept;
  [[noreturn]] void throw_failure() const;

  std::optional<deferred_reduction> deferred_;
  std::optional<mismatch> mismatch_;
  std::exception_ptr failure_;
};

/// Awaits every transfer that has been started on a `Comm`.
template <class Comm>
class end_of_round {
 public:
  explicit end_of_round(Comm& comm) noexcept : comm_{comm} {}

  bool await_ready() { return comm_.round_complete(); }
  void await_suspend(std::coroutine_handle<> rest) { comm_.resume_when_complete(rest); }
  void await_resume() { comm_.end_round(); }

 private:
  Comm& comm_;
};

/// Receives a message and reduces it, at most once in a round. It is reduced as it arrives if there
/// is a kernel and no send is still reading the result's memory, and otherwise when the round ends.
template <class Comm>
[[gnu::always_inline]] inline void receive_and_reduce(Comm& comm, int from,
                                                      const local_reduction& how,
                                                      bool result_is_being_sent = false) {
  const kernel combine = kernel_of(how);
  const auto width = static_cast<std::uint64_t>(how.result.type->element_size);
  if (combine != nullptr && !result_is_being_sent && (width & (width - 1)) == 0 &&
      comm.arrives_in_packets(from, how.result.size)) [[likely]] {
    comm.receive(from, how.result,
                 {.kernel = combine,
                  .operand = how.operand.first(),
                  .element_size = static_cast<std::uint8_t>(width),
                  .operand_is_left = how.operand_is_left});
  } else {
    comm.receive(from, comm.reduce_later(how));
  }
}

/// Sends the operand to one rank, and reduces it with the message from another.
template <class Comm>
[[gnu::always_inline]] inline void exchange_and_reduce(Comm& comm, int to, int from,
                                                       const local_reduction& how) {
  const bool sent = comm.send(to, how.operand);
  receive_and_reduce(comm, from, how, !sent && same_place(how.operand, how.result));
}

}  // namespace mpixx::detail::collective
