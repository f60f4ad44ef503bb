// The rounds in which the ranks of one host run a collective through shared memory.
//
// In each round a rank fills its area, and then waits until all ranks have done so. It may then
// read every area until it ends its next round. So two areas for each rank, used alternately,
// suffice.
//
// A round follows the hierarchy. A rank waits for the headers of the parts that it leads, and posts
// its own. The ranks of the host's top level wait for each other, and every other rank waits for
// its leader to post a second header. So each header has one writer and a few readers. A call's
// first round also compares the ranks' arguments, and can reduce a little data on its way.
//
// The engine and the tests' simulator each provide the memory and the waiting.
#pragma once

#include <array>
#include <atomic>
#include <coroutine>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "mpixx/core/collective/algorithm_comm.hpp"
#include "mpixx/core/collective/hierarchy.hpp"

namespace mpixx::detail::collective {

/// What the ranks compare in a call's first round.
struct shared_call {
  /// A reduction uses the value of its operation, which is below these.
  enum kind : std::uint8_t { barrier = 100, broadcast, allgather, alltoall, alltoallv };

  /// The root of a reduce-scatter.
  static constexpr std::int16_t scattered = -2;

  std::uint8_t what;
  std::int16_t root = all_ranks;  ///< A position, counted from the host's first.
  std::uint64_t bytes = 0;
};

/// Data that a round reduces. Both places are private and have the call's number of bytes.
struct round_reduction {
  kernel combine = nullptr;
  std::size_t count = 0;
  std::byte* operand = nullptr;  ///< The round overwrites it.
  std::byte* result = nullptr;
};

/// Ranks are those of the whole communicator.
class shared_rounds {
 public:
  static constexpr std::size_t area_bytes = 256 << 10;
  /// After the two alternating areas, a rank has one for an all-to-all's cells and a private one.
  static constexpr std::size_t cells_offset = 2 * area_bytes;
  static constexpr std::size_t private_offset = 3 * area_bytes;
  static constexpr std::size_t bytes_of_areas = 4 * area_bytes;
  static constexpr std::size_t payload_bytes = 112;
  /// Each rank must have room for a cache line in an area.
  static constexpr std::size_t most_ranks = area_bytes / 64;

  enum class verdict : std::uint8_t { agreed, needs_messages, disagreed };
  enum class direction : std::uint8_t { up, down };
  enum class access : std::uint8_t { read, write };

  /// What a rank posts in a round. Its first cache line has room for 48 bytes of payload.
  struct alignas(128) header {
    void post(std::uint32_t own_stamp, const shared_call& call, verdict so_far) noexcept {
      what = call.what;
      outcome = so_far;
      root = call.root;
      bytes = call.bytes;
      // Pairs with the acquire in `has_posted`.
      stamp.store(own_stamp, std::memory_order_release);
    }
    [[nodiscard]] bool is_for(const shared_call& call) const noexcept {
      return what == call.what && root == call.root && bytes == call.bytes;
    }

    std::atomic<std::uint32_t> stamp;  ///< See `stamp_for`.
    std::uint8_t what;
    verdict outcome;
    std::int16_t root;
    std::uint64_t bytes;
    alignas(16) std::array<std::byte, payload_bytes> payload;
  };
  /// Rounds use the two headers alternately.
  using header_pair = std::array<header, 2>;

  /// Awaits a round. The result is false if the call must not go on through shared memory.
  class [[nodiscard]] round_end {
   public:
    explicit round_end(shared_rounds& rounds) noexcept : rounds_{rounds} {}

    bool await_ready() { return rounds_.complete_round(); }
    void await_suspend(std::coroutine_handle<> rest) { rounds_.resume_after_round(rest); }
    [[nodiscard]] bool await_resume() const {
      if (rounds_.interruption_) [[unlikely]] {
        std::rethrow_exception(rounds_.interruption_);
      }
      return rounds_.verdict_ == verdict::agreed;
    }

   private:
    shared_rounds& rounds_;
  };

  /// Starts a call's first round. A disagreement becomes the failure of `comm` on every rank of the
  /// host. Unless the call `is_possible` on all of them, it is declined.
  round_end agree(algorithm_comm& comm, const shared_call& call, bool is_possible,
                  const round_reduction& data = {}) {
    const round_end started = end_round();
    agreeing_ = &comm;
    // One wide load of the call would have to wait for the narrow stores that have just made it.
    call_.what = call.what;
    call_.root = call.root;
    call_.bytes = call.bytes;
    data_ = data;
    // Only messages tell the other ranks of an earlier failure.
    verdict_ = is_possible && !comm.failed() ? verdict::agreed : verdict::needs_messages;
    return started;
  }
  /// Starts a later round.
  round_end end_round() noexcept {
    ++round_;
    agreeing_ = nullptr;
    data_.combine = nullptr;
    awaited_ = below_;
    has_passed_up_ = false;
    return round_end{*this};
  }
  /// Whether the last call must use messages after all. All ranks of the host answer alike.
  [[nodiscard]] bool declined() const noexcept { return verdict_ == verdict::needs_messages; }

  /// Gives this rank its areas for the rest of the call, or returns false for lack of memory. A
  /// rank does this before the first round of a call that uses them.
  virtual bool take_areas() noexcept = 0;
  /// Gives the address of bytes in a rank's areas.
  virtual std::byte* reach(int rank, std::size_t offset, std::size_t bytes, access use) = 0;

  /// The offset of the area of the round that has ended, or of the round `ahead` rounds later.
  [[nodiscard]] std::size_t area(std::size_t ahead) const noexcept {
    return (round_ + ahead) % 2 * area_bytes;
  }
  /// Where this rank publishes bytes in the next round.
  std::span<std::byte> room(std::size_t offset, std::size_t bytes) {
    return {reach(rank, area(1) + offset, bytes, access::write), bytes};
  }
  /// Bytes that a rank published in the round that has ended.
  std::span<const std::byte> published(int from, std::size_t offset, std::size_t bytes) {
    return {reach(from, area(0) + offset, bytes, access::read), bytes};
  }
  /// Memory that only this rank uses. Up to two payloads need no areas.
  std::byte* private_memory(std::size_t bytes) {
    return bytes <= small_.size() ? small_.data() : reach(rank, private_offset, 0, access::write);
  }
  /// The payload of this rank's next header.
  [[nodiscard]] std::byte* next_payload() const noexcept {
    return (*up_)[(round_ + 1) % 2].payload.data();
  }
  /// The payload of another rank's last header, in a flat hierarchy.
  [[nodiscard]] const std::byte* payload_of(int from) const noexcept {
    return header_of(above_[from - (from > rank ? 1 : 0)]).payload.data();
  }

  int rank = 0;
  const hierarchy* layout = nullptr;
  /// The next all-to-all writes to its receivers' cells, and not to its own.
  bool cells_swapped = false;

 protected:
  /// A rank whose headers this one reads. It also reads this one's.
  struct neighbor {
    int rank;
    std::uint32_t mark;
    const header_pair* headers;
  };

  shared_rounds() = default;
  ~shared_rounds() = default;

  /// Starts from round 0. All stamps must be 0. The hierarchy must outlive the calls.
  void join(const hierarchy& ranks, int own_rank);
  /// Goes on with the round as far as the others' headers allow, and says whether it has ended.
  bool advance();
  /// Whether `advance` would get any further.
  bool can_advance() noexcept {
    while (!awaited_.empty() && has_posted(awaited_.front())) awaited_ = awaited_.subspan(1);
    return awaited_.empty();
  }
  /// No rank is more than one round ahead of a neighbour, so two bits tell the rounds apart.
  [[nodiscard]] std::uint32_t stamp_for(std::uint32_t mark) const noexcept {
    return mark + round_ % 4;
  }
  [[nodiscard]] bool has_posted(const neighbor& other) const noexcept {
    // Pairs with the release in `header::post`.
    return header_of(other).stamp.load(std::memory_order_acquire) == stamp_for(other.mark);
  }
  [[nodiscard]] const header& header_of(const neighbor& other) const noexcept {
    return (*other.headers)[round_ % 2];
  }

  [[nodiscard]] bool ranks_disagreed() const noexcept { return verdict_ == verdict::disagreed; }

  virtual header_pair& headers_of(int rank, direction way) = 0;
  /// Gives a multiple of 4 that differs when that rank uses its headers for another communicator.
  virtual std::uint32_t mark_of(int rank) noexcept = 0;
  /// Calls `advance`, and either waits until the round has ended or returns false.
  virtual bool complete_round() = 0;
  virtual void resume_after_round(std::coroutine_handle<> rest) = 0;
  /// Wakes ranks that may sleep while they wait for a header of this one.
  virtual void wake(std::span<const neighbor> readers) noexcept = 0;

  std::uint32_t round_ = 0;
  std::uint32_t mark_ = 0;
  std::vector<neighbor> below_;  ///< The ranks that act for the parts that this one leads.
  std::vector<neighbor> above_;  ///< Its leader, or the other ranks of the top level.
  std::span<const neighbor> awaited_;
  header_pair* up_ = nullptr;
  header_pair* down_ = nullptr;
  std::exception_ptr interruption_;  ///< This says why the last round has been given up for good.

 private:
  struct party {
    int rank;
    shared_call call;
  };

  void compare(std::span<const neighbor> others) noexcept;
  [[nodiscard]] bool reduces() const noexcept {
    return data_.combine != nullptr && verdict_ == verdict::agreed;
  }
  const std::byte* data_of(const neighbor& other, direction way);
  void post(direction way, const std::byte* data);
  void pass_up();
  void pass_down();
  void report_disagreement() const noexcept;

  int index_at_top_ = -1;  ///< This is negative if the rank has a leader.
  bool has_passed_up_ = false;
  algorithm_comm* agreeing_ = nullptr;  ///< This is null after a call's first round.
  shared_call call_{};
  round_reduction data_;
  verdict verdict_ = verdict::agreed;
  std::array<party, 2> disagreement_{};
  alignas(16) std::array<std::byte, 2 * payload_bytes> small_{};
};

}  // namespace mpixx::detail::collective
