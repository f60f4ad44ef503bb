// The shared memory in which the ranks of a host keep the state of their collectives.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>
#include <unordered_map>

#include "mpixx/core/base/system/mapping.hpp"
#include "mpixx/core/collective/shared/shared_rounds.hpp"
#include "mpixx/core/topology/places.hpp"

namespace mpixx::detail {

class lane;
class shared_memory;

namespace collective {

/// A rank's entries for each of its shared buffers, by number. Only that rank writes them.
struct buffer_table {
  static constexpr std::size_t entries = 1024;

  /// The rank has freed the communicator or given up a call, and reads no more.
  static constexpr std::uint32_t closed = 1U << 31;
  static constexpr std::uint32_t state_after(std::uint32_t round) noexcept {
    return round % closed;
  }

  /// The upper half is the `use` of the buffer's name. The lower half is `closed`, or the
  /// `state_after` the last round of the last call that the rank has left.
  std::array<std::atomic<std::uint64_t>, entries> finished;
  std::array<std::atomic<std::uint64_t>, entries> areas;  ///< Their offset in the arena.
};

/// A process maps this on first use, and keeps it. The lane is held. Ranks are those of the job.
class host_memory {
 public:
  static host_memory& of(lane& engine) noexcept;

  [[nodiscard]] buffer_table& table_of(int rank) const noexcept;
  /// The ranks' headers of one number lie side by side, so that a round touches few pages. Pages
  /// that are never used take no memory.
  [[nodiscard]] shared_rounds::header_pair& headers_of(int rank, std::size_t number,
                                                       shared_rounds::direction way) const noexcept;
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
  std::size_t headers_offset_;
  std::size_t places_offset_;
  mapping tables_;  ///< The ranks' tables, their headers, and the table of places.
  std::unordered_map<std::uint64_t, mapping> areas_;
};

}  // namespace collective
}  // namespace mpixx::detail
