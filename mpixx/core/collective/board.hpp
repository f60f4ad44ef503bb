// Memory that all ranks of a communicator share, through which some collectives need no messages.
//
// The ranks go through rounds. In each, a rank fills its area, pins its notice, and waits for all
// notices; it may then read every area until it pins the next. So two sets, used in turn, suffice.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "mpixx/comm/detail/comm_state.hpp"
#include "mpixx/core/engine/lane.hpp"
#include "mpixx/core/shm/arena.hpp"
#include "mpixx/core/shm/copy_choice.hpp"

namespace mpixx::detail {

struct home;

namespace collective {

/// Everything but the destructor runs with the lane held.
class board final : shared_condition {
 public:
  static constexpr std::size_t area_bytes = 256 << 10;
  static constexpr std::size_t areas_each = 4;  ///< The two sets, the spare and the cells.

  /// One cache line, which a small payload shares.
  struct alignas(128) notice {
    std::atomic<std::uint32_t> round;
    std::uint16_t call;  ///< What this rank is doing, so that a disagreement is seen.
    bool declines;       ///< It needs messages for this call.
    bool wants_to_fetch;
    std::uint64_t bytes;
    alignas(16) std::array<std::byte, 48> payload;
  };

  /// Whether the communicator is of one machine, and small enough. All ranks answer alike.
  static bool suits(const comm_state& comm);
  /// The offset of a new board's memory, or 0.
  static std::uint64_t allocate(const comm_state& comm) noexcept;
  /// Null if this process cannot have another.
  static std::shared_ptr<board> attach(const comm_state& comm, std::uint64_t offset) noexcept;

  board(const comm_state& comm, std::uint64_t offset);
  ~board();

  /// Those of the round that has ended, or with `ahead` 1 of the next.
  [[nodiscard]] notice& notice_of(int rank, unsigned ahead = 0) const noexcept {
    return notices_[2 * rank + (round_ + ahead) % 2];
  }
  [[nodiscard]] std::byte* area_of(int rank, unsigned ahead = 0) const noexcept {
    return areas_ + (areas_each * rank + (round_ + ahead) % 2) * area_bytes;
  }
  /// As large as an area, and this rank's alone.
  [[nodiscard]] std::byte* spare() const noexcept {
    return areas_ + (areas_each * rank + 2) * area_bytes;
  }

  // Each pair of ranks also has two cells, which they swap after each round that used them. So each
  // writes the lines that it has just read, and need not take them from the other's core.
  [[nodiscard]] std::size_t cell_bytes() const noexcept { return cell_bytes_; }
  /// To be written before the next round, and read before the one after it.
  [[nodiscard]] std::byte* cell(int from, int to) const noexcept {
    if (cells_swapped_) std::swap(from, to);
    return areas_ + (areas_each * from + 3) * area_bytes + to * cell_bytes_;
  }
  void swap_cells() noexcept { cells_swapped_ = !cells_swapped_; }

  /// Pins this rank's notice, and waits for the others'.
  void end_round();

  /// Reads another rank's memory, or returns false.
  bool fetch(int from, std::uint64_t address, std::span<std::byte> to);

  copy_choices exchanges;       ///< For the blocks of an all-to-all.
  bool wants_to_fetch = false;  ///< Shown in each of this rank's notices.
  bool all_fetch = false;
  const int rank;
  const int size;

 private:
  bool holds() noexcept override;
  void explain(wait_account& account) const;

  const comm_state& comm_;
  lane& lane_;
  shared_range memory_;
  notice* notices_;
  std::byte* areas_;
  std::vector<home*> others_;
  std::size_t cell_bytes_ = area_bytes / size / 128 * 128;
  bool cells_swapped_ = false;
  std::uint32_t round_ = 0;
  int awaited_ = 0;  ///< The ranks below this have pinned their notices.
};

}  // namespace collective
}  // namespace mpixx::detail
