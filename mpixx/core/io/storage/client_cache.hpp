// Finds the file systems whose clients cache data and names without telling each other.
#pragma once

#include <cstdint>
#include <filesystem>

namespace mpixx::detail {

enum class client_cache : std::uint8_t {
  /// A local file system, or one that keeps its clients coherent, as Lustre, GPFS and Ceph do.
  /// 9p reports its server's type, and by default caches nothing.
  coherent,
  /// O_DIRECT avoids the cache at any alignment. NFS needs that: its client rounds a cached write
  /// up to a page, which overwrites the neighbouring bytes of other clients.
  bypassable,
  /// The cache writes back only the bytes that it was given, so flushing it is enough.
  flushable,
  /// SMB's cache is flushable too. But while its client has a file open for writing, it ignores any
  /// smaller size that the server reports.
  never_shrinking,
};

client_cache cache_of(int descriptor) noexcept;

enum class lookup : bool {
  quick,
  /// Also revalidates a missing name whose directory seems unchanged. NFS version 3 judges that by
  /// a time stamp, which two changes within one tick of the server's clock share.
  thorough,
};

/// Drops this client's stale entries for the names in an absolute path. Returns false, at little
/// cost, if the path ends in a coherent file system.
bool refresh_names(const std::filesystem::path& path, lookup how = lookup::quick);

/// Finds a file's end by reading from the server, given that it is not beyond `cached_size`. If the
/// file cannot be read, that size is all that is known.
std::int64_t size_by_reading(const std::filesystem::path& path, std::int64_t cached_size) noexcept;

}  // namespace mpixx::detail
