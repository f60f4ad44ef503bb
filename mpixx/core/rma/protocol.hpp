// The messages between origins and targets, for epochs and for memory that is not mapped.
//
// A link keeps these messages in order, which orders accumulates and lets one `flush` acknowledge
// everything before it. Results and long puts travel as ordinary messages on the window's own
// communicator, and so get the engine's direct copies.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

#include "mpixx/core/engine/protocol/peer.hpp"
#include "mpixx/core/rma/window_state.hpp"
#include "mpixx/type/reduction.hpp"

namespace mpixx::detail {

/// A packet's `variant`. In an access, `word` is the offset in the target's part, or the address.
/// In any other packet, `word` is the sender's rank, and `detail` may be a lock type.
enum class window_action : std::uint8_t {
  put,
  long_put,  ///< The data follows in a message, which is acknowledged separately.
  get,
  accumulate,
  get_accumulate,
  compare_and_swap,

  define_type,   ///< The data is an encoded type for the slot in `detail`.
  remote_error,  ///< The data is the text of an error.
  flush,
  acknowledge,
  lock,
  lock_ahead,  ///< Requests the lock ahead of the queue; see `may_skip_queue`.
  grant,
  refuse,  ///< The lock will never be free. The data is the rank that has failed with it.
  unlock,
  serve_queue,  ///< An origin released the lock directly while others were queued.
  post,
  complete,
  shut_out,   ///< The sender's memory is about to go, so RDMA to it must end.
  stays_out,  ///< This answers `shut_out`.
};

/// The standard's name for an access, for errors that surface in a later call.
constexpr std::string_view name_of(window_action access) noexcept {
  constexpr std::array<std::string_view, 6> names{"MPI_Put",
                                                  "MPI_Put",
                                                  "MPI_Get",
                                                  "MPI_Accumulate",
                                                  "MPI_Get_accumulate",
                                                  "MPI_Compare_and_swap"};
  return names[static_cast<std::size_t>(access)];
}

struct access_fields {
  std::int64_t count;  ///< The number of elements of the target's type.
  std::int32_t origin;
  std::int32_t tag;  ///< The tag of the result or of a long put's data.
};

/// The low byte of an access's `detail` is a `predefined` value, or `first_slot_code` plus a type
/// slot. The next seven bits are a `predefined_reduction`.
inline constexpr unsigned first_slot_code = 128;
/// With this bit of `detail`, an update also stands for a `flush` that follows it.
inline constexpr unsigned flush_bit = 1U << 15;

/// The most bytes in an element that MPI_Compare_and_swap takes.
inline constexpr std::size_t largest_compared = 16;

[[noreturn]] void refuse_target(const window_state& window, int rank);

inline target_state& target_of(window_state& window, int rank) {
  if (static_cast<std::size_t>(rank) >= window.targets.size()) [[unlikely]] {
    refuse_target(window, rank);
  }
  return window.targets[rank];
}

/// Whether `count` elements at a byte offset lie within a rank's part of a fixed window.
inline bool fits(const target_state& target, std::int64_t offset, std::int64_t count,
                 const type_state& type) {
  const footprint reach =
      type.dense ? footprint{type.true_lower_bound, 0} : footprint_of(count, type);
  const __int128_t lower = __int128_t{offset} + reach.lower;
  const __int128_t upper =
      type.dense ? lower + __int128_t{count} * type.size : __int128_t{offset} + reach.upper;
  return lower >= 0 && upper <= target.size;
}

// The caller holds the lane for the remaining functions.

inline peer& peer_of(window_state& window, int rank) { return *window.comm->route_to(rank).to; }

inline packet_header window_header(window_state& window, int to, window_action action,
                                   std::uint64_t word) {
  packet_header header = header_of(packet_kind::window, word);
  header.variant = static_cast<std::uint8_t>(action);
  header.context = window.comm->routes[to].context;
  return header;
}

/// Sends a control message that carries only the sender's rank and a lock type, unless the rank is
/// cut off. So nothing that a revoked window has dropped is ever reported as complete.
inline void notify(window_state& window, int to, window_action action,
                   lock_type type = lock_type::shared) {
  if (window.targets[to].is_cut_off) return;
  packet_header header = window_header(window, to, action, window.comm->rank);
  header.detail = static_cast<std::uint16_t>(type);
  peer_of(window, to).send_fields(header);
}

/// Counts an acknowledgement, a grant or a refusal that a target is to send.
inline void expect_answer(window_state& window, int rank) {
  if (window.targets[rank].is_cut_off) return;
  ++window.targets[rank].answers;
  peer_of(window, rank).expect_action();
}

/// Sends a control message with a copy of `bytes`.
void notify_with(window_state& window, int to, window_action action, std::uint16_t detail,
                 std::span<const std::byte> bytes);

/// A window is kept alive and answers packets from `begin_serving` until `end_serving`.
void begin_serving(std::shared_ptr<window_state> window);
void end_serving(const window_state& window);

/// Grants this rank's lock to those in its queue who can have it, and refuses those who never can.
void serve_lock_queue(window_state& window);

/// Carries out an access that has arrived.
void serve_access(window_state& window, peer& from, const packet_header& header,
                  std::span<const std::byte> payload);

}  // namespace mpixx::detail
