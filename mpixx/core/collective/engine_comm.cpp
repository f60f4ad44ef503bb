// Starts a collective's transfers, and counts them as they complete.
#include "mpixx/core/collective/engine_comm.hpp"

#include <variant>

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/comm/topology.hpp"

namespace mpixx::detail::collective {

class engine_comm::pending_send final : public send_operation, completion_handler {
 public:
  pending_send(engine_comm& owner, peer& to, const envelope& key, const buffer& source) noexcept
      : send_operation{to, key, source, false}, owner_{owner}, receiver_{to.path} {
    handler = this;
    context = owner.channel_.context;
  }

 private:
  [[nodiscard]] std::exception_ptr obstacle() const noexcept override {
    return owner_.obstacle_with(receiver_.other());
  }

  void completed(operation& /*finished*/) noexcept override {
    if (failure) owner_.note_failure(failure);
    owner_.transfer_completed();
    delete this;
  }

  engine_comm& owner_;
  const link& receiver_;
};

class engine_comm::pending_receive final : public receive_operation, completion_handler {
 public:
  pending_receive(engine_comm& owner, const envelope& pattern, int from, const group& senders,
                  const buffer& target, const combination& how) noexcept
      : receive_operation{owner.comm_.engine, pattern, target},
        owner_{owner},
        senders_{senders},
        expected_{target.size},
        from_{from} {
    handler = this;
    if (how.kernel != nullptr) combine(how_ = how);
  }

 private:
  [[nodiscard]] std::exception_ptr obstacle() const noexcept override {
    return owner_.obstacle_with(senders_.member(from_));
  }

  [[gnu::flatten]] void completed(operation& /*finished*/) noexcept override {
    if (failure) [[unlikely]] {
      owner_.note_failure(failure);
    } else if (message_size() != expected_) [[unlikely]] {
      owner_.note_mismatch(from_, message_size(), expected_);
    }
    owner_.transfer_completed();
    delete this;
  }

  engine_comm& owner_;
  const group& senders_;
  combination how_;
  std::size_t expected_;
  int from_;
};

bool engine_comm::start_send(peer& to, const envelope& key, const buffer& data) {
  auto* const transfer = new pending_send{*this, to, key, data};
  ++pending_;
  transfer->start();
  // A transfer deletes itself on completion, so only the count shows whether it has completed.
  return pending_ == 0;
}

[[gnu::flatten]] void engine_comm::receive_under(std::uint32_t context, int source, int from,
                                                 const group& senders, const buffer& data,
                                                 const combination& how) {
  auto* const transfer =
      new pending_receive{*this, {context + 1, source, channel_.tag}, from, senders, data, how};
  ++pending_;
  transfer->start();
}

std::exception_ptr engine_comm::obstacle_with(process_id other) const noexcept {
  if (interruption_) return interruption_;
  fault_judge& faults = *comm_.engine.faults;
  // Whatever keeps a collective from starting names the failed ranks.
  return faults.has_failed(other) ? faults.obstacle_to_start(comm_, channel_.context)
                                  : faults.obstacle_to_finish(comm_, channel_.context);
}

[[gnu::noinline]] void engine_comm::note_failure(const std::exception_ptr& failure) noexcept {
  if (!interruption_ && comm_.engine.faults != nullptr && is_fault(failure)) {
    forget_failure();
    interruption_ = failure;
    comm_.engine.faults->review_soon();  // That ends this call's other transfers.
  }
  algorithm_comm::note_failure(failure);
}

void engine_comm::transfer_completed() noexcept {
  if (--pending_ == 0 && suspended_) schedule_resumer();
}

/// Bit 30 is set, which keeps these sources apart from those of all other collectives.
int engine_comm::source_by_process(int member) const noexcept {
  constexpr std::uint32_t mark = 1U << 30;
  const process_id process = comm_.local.member(member);
  const std::uint32_t name = process.job * 0x9e37'79b9 + static_cast<std::uint32_t>(process.rank);
  return static_cast<int>(mark | name % mark);
}

/// Ranks of different jobs may disagree on oversubscription, so only one job's communicator counts.
bool engine_comm::fits_one_node_of_this_job(const comm_state& comm) {
  if (static_cast<std::size_t>(comm.size()) > chosen_thresholds().few_crowded_ranks) return false;
  if (comm.hierarchy && *comm.hierarchy) return (*comm.hierarchy)->has_one_host();
  for (int rank = 0; rank < comm.size(); ++rank) {
    const process_id member = comm.local.member(rank);
    if (member.job != comm.engine.self().job || !comm.engine.transports.is_local(member))
      return false;
  }
  return true;
}

neighborhood engine_comm::neighbors() const noexcept {
  const topology& shape = *comm_.topology;
  return {.sources = shape.sources,
          .destinations = shape.destinations,
          .cartesian = std::holds_alternative<grid>(shape.kind)};
}

}  // namespace mpixx::detail::collective
