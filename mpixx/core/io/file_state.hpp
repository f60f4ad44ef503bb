// The shared state behind an open file.
#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <exception>
#include <memory>
#include <mutex>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "mpixx/comm/request.hpp"
#include "mpixx/core/io/collective/aggregation.hpp"
#include "mpixx/core/io/storage/system_file.hpp"
#include "mpixx/core/io/view.hpp"
#include "mpixx/core/rma/window_state.hpp"
#include "mpixx/detail/callbacks.hpp"
#include "mpixx/error.hpp"

namespace mpixx::detail {

/// The bits of an access mode. The values are those of the standard ABI.
namespace file_mode {
inline constexpr int append = 1;
inline constexpr int create = 2;
inline constexpr int delete_on_close = 4;
inline constexpr int exclusive = 8;
inline constexpr int read_only = 16;
inline constexpr int read_write = 32;
inline constexpr int sequential = 64;
inline constexpr int unique_open = 128;
inline constexpr int write_only = 256;
}  // namespace file_mode

/// How an access finds its starting position.
enum class positioning : std::uint8_t {
  offset,
  individual,
  shared,
  ordered,  ///< The shared pointer, in the order of ranks.
};

struct file_state : object, std::enable_shared_from_this<file_state> {
  file_state(std::string_view name, int mode) : storage{name}, mode{mode} {}

  [[nodiscard]] bool has(int mode_bit) const noexcept { return (mode & mode_bit) != 0; }
  /// The window's own communicator also carries the file's collectives.
  [[nodiscard]] comm_state& comm() const noexcept { return *shared_pointer->comm; }

  system_file storage;
  const int mode;
  /// Rank 0's part is the shared pointer, in etypes. Every rank keeps an epoch open there.
  std::shared_ptr<window_state> shared_pointer;

  /// This is set while a failure has left it unknown whether the shared pointer was reset.
  std::exception_ptr pointer_failure;
  /// Aggregators have written data of this rank since the last sync.
  bool has_delegated_writes = false;

  std::vector<int> hosts;  ///< A number for each rank, which is equal for the ranks of one host.
  /// The ranks that aggregated in the last access. Only the running collective access uses it.
  std::vector<int> aggregators;

  // Only collective calls change the next members, and never while an access is under way.
  file_view view;
  info hints;
  aggregation plan;
  striping stripes;
  info asked_for;  ///< The hints from which `plan` is made, as they were given.
  bool atomic = false;
  /// Whether the ranks see each other's locks in the file system. Atomic mode finds that out.
  std::optional<bool> has_range_locks;

  std::mutex pointer_mutex;
  std::int64_t individual_pointer = 0;  ///< In etypes.
  /// Orders this process's accesses in atomic mode, because a lock belongs to all its threads.
  std::mutex atomic_mutex;

  /// The lane guards this queue of unfinished collective accesses, of which only the first runs.
  std::deque<task*> collective_queue;
  /// The independent accesses that were left to the worker thread, which end in order. The lane
  /// guards all changes.
  struct {
    [[nodiscard]] bool any() const noexcept { return finished != started; }

    std::atomic<std::uint64_t> started = 0;
    std::atomic<std::uint64_t> finished = 0;
    byte_range span;  ///< The unfinished ones touch no other offsets.
  } background;
  /// The split collective that has begun, if `pending` is not null.
  struct {
    request pending;
    positioning from = positioning::offset;
    direction way = direction::read;
  } split;
};

/// Waits for the independent accesses that have been started and may touch the offsets `span`.
void finish_independent_accesses(file_state& file, byte_range span = {0, INT64_MAX});
/// Waits for all accesses that have been started, as every blocking collective call does first.
void finish_accesses(file_state& file);

/// Throws for a collective call inside a split collective.
void check_no_split(const file_state& file);
/// Throws if the file cannot be closed yet. After a failure or a revocation it always can.
void check_may_close(const file_state& file);
/// Throws if the file was opened with MPI_MODE_SEQUENTIAL.
void check_random_access(const file_state& file);
/// Throws if the access mode forbids this direction.
void check_direction(const file_state& file, direction way);

}  // namespace mpixx::detail
