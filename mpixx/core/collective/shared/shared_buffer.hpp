// The memory through which a rank runs a communicator's collectives on its host.
//
// A rank has a fixed number of shared buffers, each little more than four headers. It gives a new
// communicator one for its blocking calls, and tells the other members its number along with the
// context id. Other calls get theirs as call_series.hpp says. The large areas are lent to whichever
// buffers need them. A buffer or its areas pass to another communicator only once the ranks that
// read them have left their last call. No rank ever waits for that: it takes others, so collectives
// on different communicators cannot block each other.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <span>
#include <vector>

#include "mpixx/comm/detail/descriptions.hpp"
#include "mpixx/core/collective/shared/shared_rounds.hpp"
#include "mpixx/core/comm/comm_state.hpp"
#include "mpixx/core/engine/lane.hpp"

namespace mpixx::detail {

struct control_block;

namespace collective {

struct buffer_table;
class engine_comm;

/// How a rank names one of its buffers to the others. It is sent as bytes.
struct buffer_name {
  std::uint32_t number = 0;  ///< This is 0 if the rank had none left.
  std::uint32_t use = 0;     ///< A context id or the like, which differs in the buffer's next use.
};

/// The lane is held, except to reserve a buffer and to let go of one.
class shared_buffer final : public shared_rounds, public shared_condition, task {
 public:
  /// Gives a buffer for a new communicator, or null if all are in use.
  static std::shared_ptr<shared_buffer> reserve();
  /// Gives the world the first buffer, whose number is the same in every process.
  static void reserve_for_world(comm_state& world);
  /// Gives a buffer for a series of calls, or null if many series have one.
  static std::shared_ptr<shared_buffer> reserve_for_series();
  [[nodiscard]] buffer_name name_for_series() const noexcept;
  /// Joins the buffers that the ranks of this host have named, in ascending order of the ranks.
  /// Returns false on all of them if they must use messages.
  bool attach(const comm_state& comm, const hierarchy& ranks, std::span<const buffer_name> names);

  /// Begins a blocking call, which `leave` ends. Gives null on all ranks of the host if they must
  /// use messages.
  static shared_buffer* enter(comm_state& comm, const hierarchy& ranks) {
    shared_buffer* const own = comm.shared_buffer.get();
    if (own == nullptr || (own->comm_ == nullptr && !own->attach_by_routes(comm, ranks)))
      return nullptr;
    own->in_call_ = true;
    return own;
  }
  /// Begins a call that is suspended while it waits for a round.
  void enter(engine_comm& caller) noexcept {
    suspended_caller_ = &caller;
    in_call_ = true;
  }
  void leave();
  /// A shortcut for a barrier, or an allreduce that fits a header, in a flat hierarchy. It posts
  /// what the general path would. If it returns false, that path runs the same round again.
  bool try_short_call(const description& what);

  bool take_areas() noexcept override;
  std::byte* reach(int rank, std::size_t offset, std::size_t bytes, access use) override;
  /// Whether a failure or a revocation has ended a call. No other can follow.
  [[nodiscard]] bool is_abandoned() const noexcept { return interruption_ != nullptr; }

  bool holds() noexcept override {
    return can_advance() || (comm_->engine.faults != nullptr && obstacle());
  }
  void explain(wait_account& account) const override;

  explicit shared_buffer(std::uint16_t number) noexcept : number{number} {}

  const std::uint16_t number;

 private:
  class pool;

  /// A rank of the communicator on this host.
  struct member {
    control_block* block;
    buffer_table* table;
    std::uint32_t use;
    std::uint32_t number;
    std::uint64_t areas_offset = 0;  ///< Where its areas were when this rank last looked.
    std::byte* areas = nullptr;
  };

  bool attach_by_routes(comm_state& comm, const hierarchy& ranks);
  [[nodiscard]] member& member_of(int other) noexcept {
    return members_[layout->position_of[other] - first_position_];
  }
  bool try_short_round(const shared_call& call, const std::byte* data);
  void await_headers();
  void await_later() noexcept;
  [[nodiscard]] std::exception_ptr obstacle() noexcept;
  bool abandon_if_obstructed() noexcept;
  void announce(std::uint32_t state) noexcept;
  [[nodiscard]] bool readers_have_finished(bool for_good) const noexcept;

  header_pair& headers_of(int other, direction way) override;
  std::uint32_t mark_of(int other) noexcept override;
  bool complete_round() override;
  void resume_after_round(std::coroutine_handle<> rest) override;
  void run() override;
  void wake(std::span<const neighbor> readers) noexcept override;

  const comm_state* comm_ = nullptr;  ///< Null before the first call, and once it has been freed.
  std::vector<member> members_;
  std::vector<const member*> header_readers_;
  member* own_ = nullptr;
  engine_comm* suspended_caller_ = nullptr;  ///< This is null in a blocking call.
  int first_position_ = 0;
  bool is_flat_ = false;  ///< This is false before the first call.
  bool in_call_ = false;
  bool has_areas_ = false;
};

}  // namespace collective
}  // namespace mpixx::detail
