// Finds one-sided accesses that conflict within an epoch, for MPIXX_CHECK.
//
// An origin notes the bytes that it touches. At the end of an active-target epoch it sends its
// notes to each target, which compares those of all origins. In a passive one it can only compare
// its own.
#pragma once

#include <cstdint>

#include "mpixx/core/base/inspection.hpp"
#include "mpixx/core/engine/protocol/peer.hpp"
#include "mpixx/window/detail/access.hpp"

namespace mpixx::detail {

/// An accumulate with MPI_NO_OP is a `fetch`.
enum class access_kind : std::uint8_t { get, put, fetch, accumulate };

/// `local` is the origin's data, or its room for a get. An access that `has_request` may complete
/// without a flush, so only its type is checked.
void note_access(window_state& window, access_kind kind, const buffer& local, const place& where,
                 std::int64_t offset, std::size_t bytes, bool has_request);

/// Before the accesses to one target, or to all if that is `any_source`, are completed.
void check_accesses(window_state& window, int target, bool at_target_too);

enum class exposure_end : std::uint8_t { fence, wait, free };
/// After a barrier or a wait that ends an epoch of this target. Unlike the above, it needs the
/// lane.
void check_exposure(window_state& window, exposure_end end);

void on_access_note(peer& from, const packet_header& header, std::span<const std::byte> fields);

}  // namespace mpixx::detail
