// Memory that a communicator's ranks share, through which some collectives run without messages.
//
// The ranks go through rounds. In each round, a rank fills its area, publishes its header, and
// waits for all headers. It may then read every area until it publishes its next header. So two
// sets of areas and headers, used alternately, suffice.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "mpixx/core/comm/comm_state.hpp"
#include "mpixx/core/engine/lane.hpp"
#include "mpixx/core/shm/arena.hpp"

namespace mpixx::detail {

struct control_block;

namespace collective {

/// Every member function but the destructor runs with the lane held.
class shared_buffer final : shared_condition {
 public:
  static constexpr std::size_t area_bytes = 256 << 10;
  /// Two that alternate, a private one, and the cells.
  static constexpr std::size_t areas_each = 4;

  /// What a rank publishes in a round. It fits in one cache line with a small payload.
  struct alignas(128) header {
    std::atomic<std::uint32_t> round;
    std::uint16_t call;   ///< The collective that the rank is in, to detect a mismatch.
    bool needs_messages;  ///< The rank cannot use the shared buffer for this call.
    std::uint64_t bytes;
    alignas(16) std::array<std::byte, 48> payload;
  };

  /// Whether the communicator lies on one node and is small enough. All ranks answer alike.
  static bool suits(const comm_state& comm);
  /// Allocates a shared buffer's memory and returns its offset, or 0 on failure.
  static std::uint64_t allocate(const comm_state& comm) noexcept;
  /// Maps the shared buffer at `offset`, or returns null if this process cannot have another.
  static std::shared_ptr<shared_buffer> attach(const comm_state& comm,
                                               std::uint64_t offset) noexcept;

  shared_buffer(const comm_state& comm, std::uint64_t offset);
  ~shared_buffer();

  /// A rank's header and area of the round that has ended, or of the next round if `ahead` is 1.
  [[nodiscard]] header& header_of(int rank, unsigned ahead = 0) const noexcept {
    return headers_[2 * rank + (round_ + ahead) % 2];
  }
  [[nodiscard]] std::byte* area_of(int rank, unsigned ahead = 0) const noexcept {
    return areas_ + (areas_each * rank + (round_ + ahead) % 2) * area_bytes;
  }
  /// An area that only this rank uses.
  [[nodiscard]] std::byte* private_area() const noexcept {
    return areas_ + (areas_each * rank + 2) * area_bytes;
  }

  // Each pair of ranks also has two cells, which they swap after each round that used them. So each
  // rank writes the cache lines that it has just read, and need not take them from the other core.
  [[nodiscard]] std::size_t cell_bytes() const noexcept { return cell_bytes_; }
  /// A cell is written before a round ends, and read before the next round ends.
  [[nodiscard]] std::byte* cell(int from, int to) const noexcept {
    if (cells_swapped_) std::swap(from, to);
    return areas_ + (areas_each * from + 3) * area_bytes + to * cell_bytes_;
  }
  void swap_cells() noexcept { cells_swapped_ = !cells_swapped_; }

  /// Publishes this rank's header, and waits for the headers of all other ranks.
  void end_round();

  const int rank;
  const int size;

 private:
  bool holds() noexcept override;
  void explain(wait_account& account) const;

  const comm_state& comm_;
  lane& lane_;
  shared_range memory_;
  header* headers_;
  std::byte* areas_;
  std::vector<control_block*> others_;
  std::size_t cell_bytes_ = area_bytes / size / 128 * 128;
  bool cells_swapped_ = false;
  std::uint32_t round_ = 0;
  int awaited_ = 0;  ///< The ranks below this one have published their headers.
};

}  // namespace collective
}  // namespace mpixx::detail
