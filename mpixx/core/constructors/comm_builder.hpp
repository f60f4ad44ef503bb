// One process's part in making a communicator, however the members come to know each other's ids.
#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "mpixx/comm/detail/collectives.hpp"
#include "mpixx/core/collective/shared/shared_buffer.hpp"
#include "mpixx/core/comm/comm_state.hpp"
#include "mpixx/core/comm/members.hpp"
#include "mpixx/core/engine/lane.hpp"

namespace mpixx::detail {

/// What a process tells the other members about itself. It is sent as bytes, so it has no padding.
struct member_record {
  process_id process;
  std::uint64_t color = 0;
  std::int32_t key = 0;
  std::uint16_t joins = 1;
  std::uint16_t buffer_number = 0;
  std::uint32_t context = 0;
  std::uint32_t half_context = 0;  ///< The context of an intercommunicator's local half.
};
using member_records = std::vector<member_record>;

template <class Value>
buffer bytes_at(const Value* first, std::size_t count = 1) noexcept {
  return buffer::of_bytes(first, count * sizeof(Value));
}

inline group group_of(const member_records& members) {
  std::vector<process_id> processes(members.size());
  std::ranges::transform(members, processes.begin(), &member_record::process);
  return listed_group(std::move(processes));
}

inline void set_contexts(comm_state& comm, const member_records& members,
                         std::uint32_t member_record::* which) noexcept {
  for (std::size_t rank = 0; rank < members.size(); ++rank) {
    comm.routes[rank].context = members[rank].*which;
    comm.routes[rank].buffer_number = members[rank].buffer_number;
  }
}

/// Gives what a communicator that is made from `parent` is revoked with, or null.
inline std::shared_ptr<comm_state> passed_on_by(const comm_state& parent) {
  return parent.passes_on_revocation
             ? std::const_pointer_cast<comm_state>(parent.shared_from_this())
             : parent.revoked_with;
}

class comm_builder {
 public:
  comm_builder(const comm_state& parent, bool inter)
      : comm_builder{parent, inter, passed_on_by(parent)} {}
  comm_builder(const comm_state& parent, bool inter, std::shared_ptr<comm_state> revoked_with)
      : mine{.process = parent.engine.self()},
        engine_{parent.engine},
        session_{parent.local.session},
        revoked_with_{std::move(revoked_with)},
        half_id_{inter ? std::optional{context_id{}} : std::nullopt},
        buffer_{inter ? nullptr : collective::shared_buffer::reserve()} {
    mine.context = id_.value();
    if (buffer_) mine.buffer_number = buffer_->number;
    if (inter) mine.half_context = half_id_->value();
  }

  /// The collective over `parent` that fills `local` and `remote`.
  collective::allgather_both_groups exchange_records(const comm_state& parent) {
    local.resize(parent.size());
    remote.resize(parent.is_inter() ? parent.remote.size() : 0);
    return {.send = bytes_at(&mine),
            .local = blocks{bytes_at(local.data())},
            .remote = blocks{bytes_at(remote.data())}};
  }

  /// Makes a state that is not usable until `connect`. An intracommunicator ignores `addressed`.
  std::shared_ptr<comm_state> make(const group& members, const group& addressed, info hints = {}) {
    auto made = half_id_ ? comm_state::make(
                               engine_, std::move(id_),
                               comm_state::make(engine_, std::move(*half_id_), members), addressed)
                         : comm_state::make(engine_, std::move(id_), members);
    if (members.size() > 1) made->shared_buffer = std::move(buffer_);
    made->hints = std::move(hints);
    made->local.session = made->remote.session = session_;
    made->revoked_with = revoked_with_;
    if (half_id_) made->local_half->revoked_with = revoked_with_;
    return made;
  }

  void connect(comm_state& made) const {
    set_contexts(made, made.is_inter() ? remote : local, &member_record::context);
    if (made.is_inter()) {
      set_contexts(*made.local_half, local, &member_record::half_context);
      for (const member_record& each : local) made.local_contexts.push_back(each.context);
      made.local_half->is_connected.store(true, std::memory_order_release);
    }
    made.is_connected.store(true, std::memory_order_release);
  }

  /// Leaves only the processes in `local` and `remote` in a state that `make` has given.
  void narrow(comm_state& made) const {
    made.set_groups(group_of(local), group_of(made.is_inter() ? remote : local));
    if (made.is_inter()) made.local_half->set_groups(made.local, made.local);
    if (made.size() == 1) made.shared_buffer.reset();
  }

  /// The communicator of the processes in `local` and `remote`.
  std::shared_ptr<comm_state> finish(info hints = {}) {
    auto made = make(group_of(local), group_of(remote), std::move(hints));
    connect(*made);
    return made;
  }

  member_record mine;
  member_records local;
  member_records remote;

 private:
  lane& engine_;
  std::shared_ptr<session_state> session_;
  std::shared_ptr<comm_state> revoked_with_;
  context_id id_;
  std::optional<context_id> half_id_;
  std::shared_ptr<collective::shared_buffer> buffer_;
};

}  // namespace mpixx::detail
