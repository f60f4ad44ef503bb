// The inbox: one queue of packets that every process of a machine may write to.
//
// It belongs to its reader, so a machine's memory grows only with its ranks, a rank polls one word,
// and a reader that has stopped holds nothing of any writer's. A writer claims a cell, fills it,
// and publishes it with one atomic instruction. So a writer that stops at any point holds one cell,
// and keeps no other writer's packet from the reader.
#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

#include "mpixx/core/base/system/fence.hpp"
#include "mpixx/core/shm/sizes.hpp"
#include "mpixx/core/transport/link.hpp"

namespace mpixx::detail {

/// The first line of a cell. A payload that does not fit in it starts at the next line.
struct alignas(cache_line) inbox_cell {
  std::byte* room_for(std::size_t bytes) noexcept {
    return bytes <= payload.size() ? payload.data() : reinterpret_cast<std::byte*>(this + 1);
  }

  process_id writer;
  std::uint16_t name;  ///< A cell's name gives its place in the inbox, and is never 0.
  std::uint16_t
      older;  ///< This names the cell that was published before this one, if any is unread.
  std::uint32_t size;
  packet_header header;
  std::array<std::byte, 24> payload;
};
static_assert(sizeof(inbox_cell) == cache_line);

/// Up to 64 cells of one size. Since sizes do not mix, short packets cannot starve a long one.
struct cell_group {
  [[nodiscard]] constexpr std::size_t stride() const noexcept { return cache_line + payload; }

  std::size_t payload;
  std::size_t cells;
};

inline constexpr std::array<cell_group, 7> cell_groups{{{64, 64},
                                                        {64, 64},
                                                        {64, 64},
                                                        {512, 64},
                                                        {1024, 64},
                                                        {4096, 32},
                                                        {largest_local_fragment, 16}}};

struct inbox_control {
  /// This names the cell that was published last. The reader polls it.
  alignas(sharing_distance) std::atomic<std::uint16_t> newest;
  /// Each group has a word, with a bit for each cell that is in use.
  alignas(sharing_distance) std::array<std::atomic<std::uint64_t>, cell_groups.size()> claimed;
  /// The writers that want to be woken when there is room have set their `inbox::waiting_bit`.
  std::atomic<std::uint64_t> waiting;
};

/// One process's view of an inbox, as its reader or as a writer.
class inbox {
 public:
  /// The bytes of all cells. The lowest free cell is used first, so most are never touched.
  static constexpr std::size_t total_bytes() noexcept { return group_starts.back(); }
  static constexpr std::uint64_t waiting_bit(process_id writer) noexcept {
    return std::uint64_t{1} << (writer.rank % 64);
  }

  inbox(inbox_control& control, std::byte* cells) noexcept : control_{control}, cells_{cells} {}

  /// Gives the smallest free cell that has room for a payload, or null.
  [[nodiscard]] inbox_cell* claim(std::size_t bytes) const noexcept {
    for (std::size_t group = first_group_for(bytes); group < cell_groups.size(); ++group) {
      std::atomic<std::uint64_t>& word = control_.claimed[group];
      std::uint64_t seen = word.load(std::memory_order_relaxed);
      while (lowest_free(seen) < cell_groups[group].cells) {
        const std::size_t index = lowest_free(seen);
        // Pairs with the release of cells in `read_all`, and with the acquire in `claimed_cells`.
        if (word.compare_exchange_weak(seen, seen | std::uint64_t{1} << index,
                                       std::memory_order_acq_rel, std::memory_order_relaxed)) {
          const auto name = static_cast<std::uint16_t>(64 * group + index + 1);
          inbox_cell& found = cell(name);
          found.name = name;
          found.size = static_cast<std::uint32_t>(bytes);
          return &found;
        }
      }
    }
    return nullptr;
  }

  /// Frees a cell that was claimed and will not be published.
  void release(const inbox_cell& unused) const noexcept {
    // Pairs with the acquire in `claim`.
    control_.claimed[(unused.name - 1) / 64].fetch_and(~bit_of(unused.name));
  }

  /// Hands a filled cell to the reader. This is a full fence.
  void publish(inbox_cell& filled) const noexcept {
    // An empty inbox is the best guess, and a load would fetch the line twice.
    std::uint16_t newest = 0;
    do {
      filled.older = newest;
      // Pairs with the exchange in `read_all`.
    } while (!control_.newest.compare_exchange_weak(newest, filled.name));
    fence_after_atomic();
  }

  /// Asks the reader to wake `writer` when it frees a cell. False if there is room already.
  [[nodiscard]] bool await_room(process_id writer, std::size_t bytes) const noexcept {
    // These accesses are sequentially consistent, as are their counterparts in `read_all`, so the
    // writer sees the room or the reader sees the bit.
    control_.waiting.fetch_or(waiting_bit(writer));
    for (std::size_t group = first_group_for(bytes); group < cell_groups.size(); ++group) {
      if (lowest_free(control_.claimed[group].load()) < cell_groups[group].cells) return false;
    }
    return true;
  }

  using cell_set = std::array<std::uint64_t, cell_groups.size()>;

  [[nodiscard]] cell_set claimed_cells() const noexcept {
    cell_set claimed{};
    for (std::size_t group = 0; group < claimed.size(); ++group) {
      claimed[group] = control_.claimed[group].load(std::memory_order_acquire);
    }
    return claimed;
  }

  /// Frees those of the `claimed` cells that have not been published, since their writers have
  /// died. Only the reader calls this. Gives the waiting bits of the writers to wake.
  [[nodiscard]] std::uint64_t free_unpublished(cell_set claimed) const noexcept {
    for (auto name = control_.newest.load(); name != 0; name = cell(name).older) {
      claimed[(name - 1) / 64] &= ~bit_of(name);
    }
    for (std::size_t group = 0; group < claimed.size(); ++group) {
      control_.claimed[group].fetch_and(~claimed[group]);
    }
    return control_.waiting.exchange(0);
  }

  [[nodiscard]] bool has_packet() const noexcept {
    return control_.newest.load(std::memory_order_relaxed) != 0;
  }

  /// Shows each published cell and its payload to `use`, oldest first, and frees it. Gives the
  /// waiting bits of the writers to wake.
  template <class Use>
  [[nodiscard]] std::uint64_t read_all(Use use) const {
    std::array<std::uint16_t, 64 * cell_groups.size()> names;
    std::size_t count = 0;
    for (auto name = control_.newest.exchange(0, std::memory_order_acquire); name != 0;
         name = cell(name).older) {
      names[count++] = name;
    }
    // Writers contend for the words, so short packets' cells are freed together.
    constexpr std::size_t long_payload = 1024;
    std::array<std::uint64_t, cell_groups.size()> read{};
    while (count != 0) {
      const std::uint16_t name = names[--count];
      inbox_cell& next = cell(name);
      use(std::as_const(next), std::span<const std::byte>{next.room_for(next.size), next.size});
      read[(name - 1) / 64] |= bit_of(name);
      if (count != 0 && next.size <= long_payload) continue;
      for (std::size_t group = 0; group < read.size(); ++group) {
        if (read[group] != 0) control_.claimed[group].fetch_and(~std::exchange(read[group], 0));
      }
    }
    return control_.waiting.load() != 0 ? control_.waiting.exchange(0) : 0;
  }

 private:
  static constexpr auto group_starts = [] {
    std::array<std::size_t, cell_groups.size() + 1> starts{};
    for (std::size_t group = 0; group < cell_groups.size(); ++group) {
      starts[group + 1] = starts[group] + cell_groups[group].cells * cell_groups[group].stride();
    }
    return starts;
  }();

  static std::size_t first_group_for(std::size_t bytes) noexcept {
    std::size_t group = 0;
    while (cell_groups[group].payload < bytes) ++group;
    return group;
  }
  static std::uint64_t bit_of(std::size_t name) noexcept {
    return std::uint64_t{1} << ((name - 1) % 64);
  }
  static std::size_t lowest_free(std::uint64_t claimed) noexcept {
    return static_cast<std::size_t>(std::countr_one(claimed));
  }
  [[nodiscard]] inbox_cell& cell(std::size_t name) const noexcept {
    const std::size_t group = (name - 1) / 64;
    return *reinterpret_cast<inbox_cell*>(cells_ + group_starts[group] +
                                          (name - 1) % 64 * cell_groups[group].stride());
  }

  inbox_control& control_;
  std::byte* cells_;
};

}  // namespace mpixx::detail
