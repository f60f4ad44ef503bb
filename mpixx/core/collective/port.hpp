// What a collective algorithm sees of the world.
//
// An algorithm is a template over a port, which derives from `port_base` and adds:
//
//   bool send(int to, const buffer&)      if true, the buffer may be changed at once
//   void receive(int from, const buffer&, const combination& = {})
//   send_remote, receive_remote           the same for the remote group, if there are two
//   bool arrives_in_packets(int from, size_t)   if not, a combination would cost a copy
//   bool step_complete()                  whether all that has started has completed
//   void resume_when_complete(std::coroutine_handle<>)
//
// It works in steps: it starts some transfers, and awaits `end_of_step`. Messages between two ranks
// match in the order in which they were started.
#pragma once

#include <coroutine>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <optional>

#include "mpixx/core/collective/scratch.hpp"
#include "mpixx/core/collective/steps.hpp"
#include "mpixx/core/engine/protocol/receive.hpp"
#include "mpixx/type/detail/copy.hpp"
#include "mpixx/type/reduction.hpp"

namespace mpixx::detail::collective {

/// Where one algorithm gives way to another. Each has a setting, which says what it means.
struct thresholds {
  std::size_t split_reduction;
  std::size_t split_broadcast;
  std::size_t direct_block;
  std::size_t direct_alltoall;
  std::size_t few_ranks;
  std::size_t few_crowded_ranks;

  static thresholds from_settings();
  /// The same, kept up to date when a tool changes a setting.
  static const thresholds& following_settings();
};

struct team {
  int rank = 0;
  int size = 1;
  int remote_size = 1;  ///< `size` again, unless there are two groups.
  bool is_inter = false;
  /// The ranks take turns on the cores of one machine, so each round costs context switches.
  bool crowded = false;
};

/// Whether two buffers of one algorithm are one and the same.
inline bool same_place(const buffer& one, const buffer& other) noexcept {
  return one.base == other.base && one.type == other.type;
}

/// `count` elements of `whole`, from `first` on.
inline buffer slice(const buffer& whole, std::int64_t first, std::int64_t count) noexcept {
  return {displaced(whole.base, first * whole.type->extent), count, *whole.type};
}

/// Sets `result` to a message reduced with `operand`, which may be `result`.
struct fold {
  const reduction& operation;
  const buffer& operand;
  const buffer& result;
  bool operand_is_left;
};

[[noreturn]] void fail_sizes_differ(int from, std::size_t sent, std::size_t expected);

/// Null unless a kernel can do it, on runs of host memory.
inline kernel kernel_of(const fold& how) {
  return how.operand.is_host_run() && how.result.is_host_run()
             ? kernel_for(how.operation, *how.result.type)
             : nullptr;
}

/// The part of a port that does not communicate. It outlives every transfer, so memory that it
/// lends is safe even if the algorithm ends with an exception.
class port_base : public team {
 public:
  port_base(const team& members, const thresholds& limits) noexcept
      : team{members}, limits{limits} {}

  /// Whether it is better to talk to every rank than to have messages forwarded.
  [[nodiscard]] bool few() const noexcept {
    return crowded || static_cast<std::size_t>(size) <= limits.few_ranks;
  }
  /// The rank that is `distance` places on, in a circle. The distance is at most `size` either way.
  [[nodiscard]] int ahead(int distance) const noexcept {
    const int other = rank + distance;
    return other < 0 ? other + size : other >= size ? other - size : other;
  }

  static bool arrives_in_packets(int /*from*/, std::size_t /*bytes*/) noexcept { return true; }

  /// A message from this rank to itself.
  void copy(const buffer& from, const buffer& to) {
    if (from.size != to.size) [[unlikely]] {
      note_mismatch(rank, from.size, to.size);
    } else if (!same_place(from, to)) {
      detail::copy(from, to, to.size);
    }
  }

  /// Where to receive a message that is to be folded when this step ends. One to a step.
  buffer fold_later(const fold& how);

  void end_step() {
    if (waiting_fold_) finish_fold();
    step_scratch.clear();
  }

  /// A rank that has failed carries on, so that nobody hangs. It sends only empty messages, so
  /// that those who depend on it fail too.
  [[nodiscard]] bool failed() const noexcept { return mismatch_ || failure_; }
  void note_mismatch(int from, std::size_t sent, std::size_t expected) noexcept;
  void note_failure(const std::exception_ptr& failure) noexcept {
    if (!failed()) failure_ = failure;
  }
  /// Throws the first thing that went wrong.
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
  scratch_memory scratch;       ///< Lasts until the collective ends.
  scratch_memory step_scratch;  ///< Lasts until this step ends.

 private:
  struct mismatch {
    int from;
    std::size_t sent;
    std::size_t expected;
  };
  struct received_fold {
    const reduction* operation;
    buffer operand;
    buffer result;
    buffer message;
    bool operand_is_left;
  };

  void finish_fold() noexcept;
  [[noreturn]] void throw_failure() const;

  std::optional<received_fold> waiting_fold_;
  std::optional<mismatch> mismatch_;
  std::exception_ptr failure_;
};

/// Awaits everything that has been started on a port.
template <class Port>
class end_of_step {
 public:
  explicit end_of_step(Port& port) noexcept : port_{port} {}

  bool await_ready() { return port_.step_complete(); }
  void await_suspend(std::coroutine_handle<> rest) { port_.resume_when_complete(rest); }
  void await_resume() { port_.end_step(); }

 private:
  Port& port_;
};

/// Receives a message and folds it: as it arrives, if there is a kernel for that and no send is
/// still reading the result's memory, or else when the step ends. One to a step.
template <class Port>
[[gnu::always_inline]] inline void receive_folded(Port& port, int from, const fold& how,
                                                  bool result_is_lent = false) {
  const kernel combine = kernel_of(how);
  const auto width = static_cast<std::uint64_t>(how.result.type->element_size);
  if (combine != nullptr && !result_is_lent && (width & (width - 1)) == 0 &&
      port.arrives_in_packets(from, how.result.size)) [[likely]] {
    port.receive(from, how.result,
                 {.kernel = combine,
                  .operand = how.operand.first(),
                  .element_size = static_cast<std::uint8_t>(width),
                  .operand_is_left = how.operand_is_left});
  } else {
    port.receive(from, port.fold_later(how));
  }
}

/// Sends a fold's operand to one rank, and folds another's message with it.
template <class Port>
[[gnu::always_inline]] inline void exchange_folded(Port& port, int to, int from, const fold& how) {
  const bool sent = port.send(to, how.operand);
  receive_folded(port, from, how, !sent && same_place(how.operand, how.result));
}

}  // namespace mpixx::detail::collective
