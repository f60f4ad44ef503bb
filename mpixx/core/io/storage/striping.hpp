// How a parallel file system spreads a file over its servers.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace mpixx::detail {

struct striping {
  /// The bytes that a server stores, and a client locks, as one piece. It is 0 on other file
  /// systems.
  std::int64_t unit = 0;
  /// The servers that hold a file's pieces in turn, or 0 if that is not known.
  std::int64_t servers = 0;

  bool operator==(const striping&) const = default;
};

/// Asks Lustre for an open file's stripes, or GPFS for its size of blocks.
striping striping_of(int descriptor);

/// Reads the value of Lustre's attribute `lustre.lov`. A layout in several components gives that of
/// its last, which holds most of a large file.
striping read_lustre_layout(std::span<const std::byte> layout) noexcept;

/// With these flags of open(2), Lustre creates a file without choosing its stripes. They mean
/// nothing to a regular file elsewhere.
int flags_for_own_striping() noexcept;

/// Gives the stripes to a file that has been created with those flags on Lustre. A member that is
/// 0, and a `first_server` of -1, are left to the file system, as is what it refuses.
void set_striping(int descriptor, striping wanted, std::int64_t first_server) noexcept;

}  // namespace mpixx::detail
