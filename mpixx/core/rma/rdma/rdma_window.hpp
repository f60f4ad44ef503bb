// What a window has registered with the network, and what it knows of its targets' registrations.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "mpixx/core/rma/window_state.hpp"
#include "mpixx/core/transport/rdma.hpp"

namespace mpixx::detail {

/// What a rank tells the others when a window is made.
struct published_part {
  remote_region memory;  ///< In a dynamic window, this is the rank's `region_table`.
  remote_region locks;
  std::uint64_t has_memory = 0;
  std::uint64_t has_locks = 0;
};

/// A dynamic window's long regions are listed in a table, which origins read before each access.
/// So a detached region's key is never used, and detaching needs no message.
struct listed_region {
  /// Gives a value that a half-written entry does not have in `check`.
  [[nodiscard]] std::uint64_t checksum() const noexcept;

  std::uint64_t start = 0;
  std::uint64_t size = 0;  ///< This is 0 in a free entry.
  remote_region region;
  std::uint64_t check = 0;
};
using region_table = std::array<listed_region, 32>;
/// A shorter access to a dynamic window is not worth that read.
inline constexpr std::size_t shortest_dynamic_rdma = 32 << 10;

/// The least range of offsets that holds some accesses.
struct hull {
  [[nodiscard]] bool overlaps(const hull& other) const noexcept {
    return lower < other.upper && other.lower < upper;
  }
  void add(const hull& other) noexcept {
    *this = {std::min(lower, other.lower), std::max(upper, other.upper)};
  }

  std::int64_t lower = INT64_MAX;
  std::int64_t upper = INT64_MIN;
};

struct rdma_target {
  published_part part;
  hull by_rdma;     ///< This holds the reads and writes in flight.
  hull by_message;  ///< This holds the accesses that went as messages, and may be incomplete.
  std::uint32_t reads = 0;
  std::uint32_t writes = 0;
  std::uint32_t updates = 0;     ///< These accumulates are using the network's atomics.
  link* atomics_path = nullptr;  ///< This is set with the first of them.
  bool has_shut_out = false;     ///< The rank has forbidden RDMA to its memory.
  bool stays_out = false;        ///< The rank makes no more RDMA to this process's memory.
};

/// The lane guards all but `uses_atomics`, which does not change.
struct rdma_window {
  rdma_port* port = nullptr;  ///< This is null if only other ranks have one.
  std::vector<rdma_target> targets;
  std::size_t in_flight = 0;
  bool uses_atomics = false;  ///< See rdma_atomics.hpp.
  std::unique_ptr<region_table> table;
};

/// Counts transfers that their caller waits for.
struct awaited_transfers final : bulk_transfer {
  void moved(std::size_t /*bytes*/) override { --pending; }

  std::size_t pending = 0;
};

// The caller holds the lane for all these functions.

/// Gives the network's port if a window over `comm` may use it, or else null.
rdma_port* rdma_port_for(const comm_state& comm, window_flavor flavor);
/// Registers this rank's part and its locks, as far as that is possible.
published_part publish_part(window_state& window);
void withdraw_part(window_state& window) noexcept;

/// Returns when no survivor's card can touch memory that the program gave the window. The ranks'
/// helper threads answer, so no rank need make a call.
void shut_out_origins(window_state& window);
/// Obeys a rank that shuts this process out.
void stay_out(window_state& window, int rank);
/// Follows the end of each access, and answers a rank that has shut this process out after the
/// last.
void note_access_ended(window_state& window, int rank);
/// Atomics reach even a neighbour through the network, by a link that the lane does not know.
void abandon_atomics(window_state& window, int rank) noexcept;

void publish_region(window_state& window, const void* base, std::int64_t size);
/// Withdraws each region that is no longer attached as a whole.
void withdraw_detached(window_state& window) noexcept;

/// Gives the region in which a target's bytes at `reach` lie, shifted so that it names offset 0.
/// For a dynamic window this waits for a read.
std::optional<remote_region> find_region(window_state& window, int rank, const hull& reach);

/// Starts a read or a write of one run, or returns false.
bool start_transfer(window_state& window, int rank, rdma_direction direction, remote_region at,
                    std::span<std::byte> local, awaited_transfers& awaited);
void await(window_state& window, const awaited_transfers& awaited);

}  // namespace mpixx::detail
