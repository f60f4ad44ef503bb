// Starts a collective's transfers, and counts them as they complete.
#include "mpixx/core/collective/lane_port.hpp"

#include <variant>

#include "mpixx/core/comm/topology.hpp"

namespace mpixx::detail::collective {

class lane_port::departure final : public send_operation, completion_handler {
 public:
  departure(lane_port& port, peer& to, const envelope& key, const buffer& source) noexcept
      : send_operation{to, key, source, false}, port_{port} {
    handler = this;
  }

 private:
  void completed(operation& /*finished*/) noexcept override {
    if (failure) port_.note_failure(failure);
    port_.transfer_completed();
    delete this;
  }

  lane_port& port_;
};

class lane_port::arrival final : public receive_operation, completion_handler {
 public:
  arrival(lane_port& port, const envelope& pattern, int from, const buffer& target,
          const combination& how) noexcept
      : receive_operation{port.comm_.home, pattern, target},
        port_{port},
        expected_{target.size},
        from_{from} {
    handler = this;
    if (how.kernel != nullptr) combine(how_ = how);
  }

 private:
  [[gnu::flatten]] void completed(operation& /*finished*/) noexcept override {
    if (failure) port_.note_failure(failure);
    if (message_size() != expected_) [[unlikely]] {
      port_.note_mismatch(from_, message_size(), expected_);
    }
    port_.transfer_completed();
    delete this;
  }

  lane_port& port_;
  combination how_;
  std::size_t expected_;
  int from_;
};

bool lane_port::start_send(peer& to, const envelope& key, const buffer& data) {
  auto* const transfer = new departure{*this, to, key, data};
  ++pending_;
  transfer->start();
  // The transfer is gone if it has completed, so only the count can tell.
  return pending_ == 0;
}

[[gnu::flatten]] void lane_port::receive_under(std::uint32_t context, int source, int from,
                                               const buffer& data, const combination& how) {
  auto* const transfer = new arrival{*this, {context + 1, source, way_.tag}, from, data, how};
  ++pending_;
  transfer->start();
}

void lane_port::transfer_completed() noexcept {
  if (--pending_ == 0 && suspended_) comm_.home.tasks.schedule(*resumer_);
}

/// Other names are below 2^30, so no collective's sender has such a name.
int lane_port::name_apart(int member) const noexcept {
  constexpr std::uint32_t mark = 1U << 30;
  const process_id process = comm_.local.member(member);
  const std::uint32_t name = process.job * 0x9e37'79b9 + static_cast<std::uint32_t>(process.rank);
  return static_cast<int>(mark | name % mark);
}

/// Another job on this machine may not find it crowded, and all ranks must agree.
bool lane_port::shares_crowded_machine(const comm_state& comm) {
  if (static_cast<std::size_t>(comm.size()) > chosen_thresholds().few_crowded_ranks) return false;
  for (int rank = 0; rank < comm.size(); ++rank) {
    const process_id member = comm.local.member(rank);
    if (member.job != comm.home.self().job || !comm.home.transports.is_local(member)) return false;
  }
  return true;
}

neighborhood lane_port::neighbors() const noexcept {
  const topology& shape = *comm_.topology;
  return {.sources = shape.sources,
          .destinations = shape.destinations,
          .cartesian = std::holds_alternative<grid>(shape.kind)};
}

}  // namespace mpixx::detail::collective
