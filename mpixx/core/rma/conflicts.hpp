// Finds one-sided accesses that conflict within an epoch, for MPIXX_CHECK.
//
// An origin records the bytes that it touches. At the end of an active-target epoch it sends its
// records to each target, which compares those of all origins. In a passive-target epoch an origin
// compares only its own.
#pragma once

#include <cstdint>

#include "mpixx/core/base/inspection.hpp"
#include "mpixx/core/engine/protocol/peer.hpp"
#include "mpixx/window/detail/access.hpp"

namespace mpixx::detail {

/// An accumulate with MPI_NO_OP is a `fetch`.
enum class access_kind : std::uint8_t { get, put, fetch, accumulate };

/// Records an access. `local` is the origin's data, or its buffer for a get. An access that
/// `has_request` may complete without a flush, so only its type is checked.
void record_access(window_state& window, access_kind kind, const buffer& local, const place& where,
                   std::int64_t offset, std::size_t bytes, bool has_request);

/// Checks the accesses to one target, or to all for `any_source`, just before they are completed.
void check_accesses(window_state& window, int target, bool at_target_too);

enum class exposure_end : std::uint8_t { fence, wait, free };
/// Checks the accesses to this target after an exposure epoch has ended. The caller holds the lane.
void check_exposure(window_state& window, exposure_end end);

void on_access_note(peer& from, const packet_header& header, std::span<const std::byte> fields);

}  // namespace mpixx::detail
