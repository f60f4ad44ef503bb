// The shared memory in which the ranks of a host keep the state of their collectives.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>
#include <unordered_map>

#include "mpixx/core/base/system/mapping.hpp"
#include "mpixx/core/collective/shared_rounds.hpp"
#include "mpixx/core/topology/places.hpp"

namespace mpixx::detail {

class lane;
class shared_memory;

namespace collective {

/// A rank's entries for each of its shared buffers, by number. Only that rank writes them. Pages
/// that it never uses take no memory.
struct buffer_table {
  static constexpr std::size_t entries = 1024;

  /// The upper half is the communicator's context id, and the lower half is the last round of the
  /// last call that the rank has left.
  std::array<std::atomic<std::uint64_t>, entries> finished;
  std::array<std::atomic<std::uint64_t>, entries> areas;  ///< Their offset in the arena.
  std::array<std::array<shared_rounds::header_pair, entries>, 2> headers;  ///< By direction.
  /// A load waits for an earlier store to the same offset in another page, so tables are staggered.
  std::array<std::byte, 3 * sizeof(shared_rounds::header_pair)> stagger;
};

/// A process maps this on first use, and keeps it. The lane is held. Ranks are those of the job.
class host_memory {
 public:
  static host_memory& of(lane& engine) noexcept;

  [[nodiscard]] buffer_table& table_of(int rank) const noexcept;
  /// The rank must have started.
  [[nodiscard]] hardware_place place_of(int rank) const noexcept;

  /// Allocates and maps a set of areas, which is never freed, and gives its offset.
  std::uint64_t allocate_areas();
  /// Maps a set of areas of any rank, unless that has been done.
  std::byte* areas_at(std::uint64_t offset);

 private:
  explicit host_memory(lane& engine);
  [[nodiscard]] std::size_t index_of(int rank) const noexcept;

  const shared_memory& local_;
  std::span<const int> ranks_;
  mapping tables_;  ///< The ranks' tables, and then the table of places.
  std::unordered_map<std::uint64_t, mapping> areas_;
};

}  // namespace collective
}  // namespace mpixx::detail
