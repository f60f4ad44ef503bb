// Checks the ranks and tags of point-to-point calls, and turns them into envelopes.
#pragma once

#include "mpixx/core/base/inspection.hpp"
#include "mpixx/core/comm/comm_state.hpp"
#include "mpixx/core/engine/lane.hpp"
#include "mpixx/core/engine/protocol/matching.hpp"
#include "mpixx/type/detail/buffer.hpp"

namespace mpixx::detail {

[[noreturn]] void fail_destination(const comm_state& comm, int to, int tag);
[[noreturn]] void fail_source(const comm_state& comm, int from, int tag);

inline bool is_rank_of(const comm_state& comm, int rank) noexcept {
  return static_cast<unsigned>(rank) < static_cast<unsigned>(comm.remote.size());
}

/// Checks a send's rank and tag. Returns false for `proc_null`, to which a send does nothing.
inline bool check_destination(const comm_state& comm, int to, int tag) {
  if (is_rank_of(comm, to) && tag >= 0) [[likely]] {
    return true;
  }
  if (to != proc_null || tag < 0) fail_destination(comm, to, tag);
  return false;
}

/// Checks a receive's rank and tag. Returns false for `proc_null`, which gives `nothing_received`.
inline bool check_source(const comm_state& comm, int from, int tag) {
  const bool valid_tag = tag >= 0 || tag == any_tag;
  if ((is_rank_of(comm, from) || from == any_source) && valid_tag) [[likely]] {
    return true;
  }
  if (from != proc_null || !valid_tag) fail_source(comm, from, tag);
  return false;
}

inline constexpr status nothing_received{.source = proc_null, .tag = any_tag};

/// The peer that a message goes to, and the envelope by which it is matched there.
struct destination {
  /// The caller holds the communicator's message lane.
  destination(comm_state& comm, int rank, int tag)
      : destination{comm.message_route_to(rank), comm, tag} {}
  destination(const route& path, const comm_state& comm, int tag) noexcept
      : to{*path.to}, key{path.context, comm.rank, tag}, context{comm.context.value()} {}

  /// Whether a failure or a revocation stands in the way.
  [[nodiscard]] bool is_obstructed() const noexcept {
    return to.engine.faults != nullptr &&
           to.engine.faults->obstacle_to_reach(context, to.path.other());
  }
  /// Whether the message may be tried without an operation, which would check it or refuse it.
  [[nodiscard]] bool needs_no_state() const noexcept {
    return !inspecting.checks && !is_obstructed();
  }

  peer& to;
  envelope key;
  std::uint32_t context;  ///< This is the sender's own.
};

/// Gives what a pending receive must hold, so that a failure is traced to it even if its
/// communicator has been freed.
inline std::shared_ptr<comm_state> kept_for_failures(comm_state& comm) {
  return comm.engine.transports.survives() ? comm.shared_from_this() : nullptr;
}

/// Chooses a message's lane. Device memory needs the main lane's lock. The caller holds no lane.
inline lane& lane_for(comm_state& comm, const buffer& data) {
  return data.kind == memory_kind::host ? comm.message_lane() : comm.routed_message_lane();
}

inline envelope pattern_for(const comm_state& comm, int from, int tag) noexcept {
  return {comm.context.value(), from, tag};
}

}  // namespace mpixx::detail
