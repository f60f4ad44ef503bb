// Calls that take turns in one shared buffer: the nonblocking collectives of a communicator, or the
// starts of one persistent request. Every rank starts the calls of a series in the same order, but
// ranks may interleave different series in different ways. So each series has a buffer of its own,
// whose number the ranks of a host tell each other when its first call starts.
#pragma once

#include <memory>

#include "mpixx/core/base/queue.hpp"
#include "mpixx/core/collective/engine_comm.hpp"

namespace mpixx::detail::collective {

/// The lane is held. A call that waits for its turn, or has it, keeps the communicator alive.
class call_series final : task {
 public:
  /// The ranks exchange their numbers on `own_channel`.
  call_series(comm_state& comm, const channel& own_channel) : transfers_{comm, own_channel, this} {}

  /// Says whether a call may go on at once. If not, `call` is scheduled when its turn has come.
  bool take_turn(task& call);
  void end_turn() noexcept;
  /// Gives null on all ranks of the host if they must use messages.
  [[nodiscard]] shared_buffer* buffer() const noexcept { return buffer_.get(); }

  /// Whether a failure or a revocation has ended one of the calls, or the making of the buffer.
  [[nodiscard]] bool is_broken() const noexcept {
    return transfers_.failed() || (buffer_ && buffer_->is_abandoned());
  }

 private:
  coroutine attach_buffer();
  void run() override;

  engine_comm transfers_;
  coroutine attaching_;
  std::shared_ptr<shared_buffer> buffer_;
  queue<task> waiting_;
  bool has_begun_ = false;
  bool is_taken_ = false;
};

}  // namespace mpixx::detail::collective
