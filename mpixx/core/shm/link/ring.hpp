// A ring of packets from one process to one other.
//
// A packet is one cache line, with its ready mark and up to 32 bytes of payload. A longer payload
// lies in a second ring of plain bytes, or on a tray, so that no data can ever be taken for a ready
// mark.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

#include "mpixx/core/base/system/spin.hpp"
#include "mpixx/core/shm/link/trays.hpp"
#include "mpixx/core/shm/sizes.hpp"
#include "mpixx/core/transport/link.hpp"

namespace mpixx::detail {

struct alignas(cache_line) ring_slot {
  std::atomic<std::uint32_t> number;  ///< The ready mark: the packet's number, counted from 1.
  std::uint16_t size;
  bool rewinds;  ///< The payload lies at the start of the ring's bytes.
  tray carrier;
  packet_header header;
  std::array<std::byte, 32> payload;
};
static_assert(sizeof(ring_slot) == cache_line);

struct ring_control {
  // These two are read with every packet, and rarely written.
  alignas(sharing_distance) std::atomic<bool> parked;  ///< The reader does not poll this ring.
  std::atomic<bool> writer_waiting;   ///< The writer wants to be woken when there is room.
  std::atomic<bool> one_end_is_done;  ///< A pair's first ring says here who is the last to let go.
  // The reader writes these with every packet, and the writer reads them when the ring looks full.
  alignas(sharing_distance) std::atomic<std::uint32_t> slots_read;
  std::atomic<std::uint32_t> bytes_read;
};

/// The numbers of slots and of payload bytes are both powers of two.
struct ring_shape {
  static ring_shape of(std::uint32_t bytes) noexcept {
    return {.slots = std::clamp(bytes / 512, 128U, 512U), .bytes = bytes};
  }

  [[nodiscard]] std::size_t total_bytes() const noexcept {
    return sizeof(ring_control) + slots * sizeof(ring_slot) + bytes;
  }
  /// Gives the number of trays that each end starts with.
  [[nodiscard]] std::size_t trays() const noexcept {
    return std::clamp<std::size_t>(bytes >> 14, 2, tray_stack::most_of_an_end);
  }
  /// A pair has two rings, and then both ends' trays.
  [[nodiscard]] std::size_t bytes_of_pair() const noexcept {
    return 2 * (total_bytes() + trays() * largest_local_fragment);
  }

  std::uint32_t slots;
  std::uint32_t bytes;
};

/// The state that a ring's writer and reader each keep, from which both find where a payload lies.
class ring_end {
 public:
  ring_end() = default;
  ring_end(std::byte* memory, ring_shape shape) noexcept
      : control_{reinterpret_cast<ring_control*>(memory)},
        slots_{reinterpret_cast<ring_slot*>(control_ + 1)},
        bytes_{reinterpret_cast<std::byte*>(slots_ + shape.slots)},
        shape_{shape} {}

  explicit operator bool() const noexcept { return control_ != nullptr; }
  [[nodiscard]] ring_control& control() const noexcept { return *control_; }
  [[nodiscard]] std::uint32_t packets() const noexcept { return slot_count_; }

 protected:
  static constexpr bool fits_in_slot(std::size_t size) noexcept {
    return size <= sizeof(ring_slot::payload);
  }
  static constexpr std::uint32_t whole_lines(std::size_t size) noexcept {
    return static_cast<std::uint32_t>((size + cache_line - 1) & ~(cache_line - 1));
  }

  [[nodiscard]] ring_slot& slot() const noexcept {
    return slots_[slot_count_ & (shape_.slots - 1)];
  }
  /// The byte count at which the next long payload starts: it never wraps around the end.
  [[nodiscard]] std::uint32_t start_of(std::size_t size) const noexcept {
    const std::uint32_t to_end = shape_.bytes - (byte_count_ & (shape_.bytes - 1));
    return size <= to_end ? byte_count_ : byte_count_ + to_end;
  }
  void rewind() noexcept { byte_count_ = (byte_count_ + shape_.bytes - 1) & ~(shape_.bytes - 1); }
  [[nodiscard]] std::byte* payload(std::size_t size) const noexcept {
    return fits_in_slot(size) ? slot().payload.data()
                              : bytes_ + (start_of(size) & (shape_.bytes - 1));
  }
  void advance(std::size_t size) noexcept {
    ++slot_count_;
    if (!fits_in_slot(size)) byte_count_ = start_of(size) + whole_lines(size);
  }

  ring_control* control_ = nullptr;
  ring_slot* slots_ = nullptr;
  std::byte* bytes_ = nullptr;
  ring_shape shape_{};
  std::uint32_t slot_count_ = 0;
  std::uint32_t byte_count_ = 0;
};

class ring_writer : public ring_end {
 public:
  using ring_end::ring_end;

  /// Gives null if the ring is full. A payload is at most half the ring's bytes, and less than 64
  /// KiB.
  std::byte* reserve(std::size_t size) noexcept {
    if (!has_room(size)) [[unlikely]] {
      look_at_reader();
      if (!has_room(size)) return nullptr;
    }
    return payload(size);
  }

  /// Publishes the reserved packet. If there are `trays`, its payload is on the top one, and takes
  /// none of the ring's bytes.
  [[gnu::always_inline]] void commit(const packet_header& header, std::size_t size,
                                     tray_stack* trays = nullptr) noexcept {
    ring_slot& next = slot();
    const tray carrier = trays != nullptr ? trays->take() : tray::none;
    next.size = static_cast<std::uint16_t>(size);
    next.rewinds = std::exchange(rewound_, false);
    next.carrier = carrier;
    next.header = header;
    advance(trays != nullptr ? 0 : size);
    // Pairs with the acquire in `ring_reader::has_packet`.
    next.number.store(slot_count_, std::memory_order_release);
    if (trays != nullptr) demote(trays->room_in(carrier), size);
    // Stores leave a core in order, so without this a burst would pay a whole trip for each slot.
    if (slot_count_ + slots_ahead - slots_read_ < shape_.slots) {
      prefetch_for_write(&slots_[(slot_count_ + slots_ahead) & (shape_.slots - 1)]);
    }
  }

  /// Starts to take the next slot from the reader, which polls it, while an answer is being made.
  void expect_to_write() const noexcept { prefetch_for_write(&slot()); }

  /// If the reader has read all, the next payload goes to the start, which is still in the caches.
  void rewind_if_empty() noexcept {
    look_at_reader();
    if (slots_read_ != slot_count_) return;
    rewind();
    bytes_read_ = byte_count_;
    rewound_ = true;
  }

  /// Says whether the reader has made room since `reserve` last looked.
  [[nodiscard]] bool reader_moved() const noexcept {
    return control_->slots_read.load(std::memory_order_relaxed) != slots_read_;
  }

 private:
  static constexpr std::uint32_t slots_ahead = 8;

  /// Learns how far the reader is.
  void look_at_reader() noexcept {
    // Pairs with the releases in `ring_reader::read`.
    slots_read_ = control_->slots_read.load(std::memory_order_acquire);
    const std::uint32_t bytes = control_->bytes_read.load(std::memory_order_acquire);
    // The reader's count is behind ours until it has seen a rewind.
    if (static_cast<std::int32_t>(bytes - bytes_read_) > 0) bytes_read_ = bytes;
  }

  [[nodiscard]] bool has_room(std::size_t size) const noexcept {
    return slot_count_ - slots_read_ < shape_.slots &&
           (fits_in_slot(size) || start_of(size) + whole_lines(size) - bytes_read_ <= shape_.bytes);
  }

  std::uint32_t slots_read_ = 0;
  std::uint32_t bytes_read_ = 0;
  bool rewound_ = false;
};

class ring_reader : public ring_end {
 public:
  using ring_end::ring_end;

  [[nodiscard]] bool has_packet() const noexcept {
    return slot().number.load(std::memory_order_acquire) == slot_count_ + 1;
  }

  /// Prefetches a later slot during a burst, so that the cache misses overlap.
  void prefetch_slots() const noexcept {
    constexpr std::uint32_t slots_ahead = 4;
    __builtin_prefetch(&slots_[(slot_count_ + slots_ahead) & (shape_.slots - 1)]);
  }

  /// Shows the next packet, which must exist, to `use`. Then frees its room or keeps its tray.
  template <class Use>
  void read(tray_stack& trays, Use use) {
    const ring_slot& next = slot();
    const std::size_t size = next.size;
    const tray carrier = next.carrier;
    const bool on_tray = carrier != tray::none;
    if (next.rewinds) rewind();
    const std::byte* const data = on_tray ? trays.room_in(carrier) : payload(size);
    // memcpy asks for up to 8 lines at once, and streams long runs.
    if (size > 8 * cache_line && size <= 64 * cache_line) [[unlikely]] {
      for (std::size_t line = 0; line < size; line += cache_line) __builtin_prefetch(data + line);
    }
    use(next.header, std::span<const std::byte>{data, size});
    if (on_tray) trays.put(carrier);
    advance(on_tray ? 0 : size);
    control_->bytes_read.store(byte_count_, std::memory_order_release);
    control_->slots_read.store(slot_count_, std::memory_order_release);
  }
};

}  // namespace mpixx::detail
