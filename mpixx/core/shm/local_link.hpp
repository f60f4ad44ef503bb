// The link to a process of this machine: a ring each way, and direct copies for large messages.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "mpixx/core/base/system/mapping.hpp"
#include "mpixx/core/shm/arena.hpp"
#include "mpixx/core/shm/copy_choice.hpp"
#include "mpixx/core/shm/distance.hpp"
#include "mpixx/core/shm/home.hpp"
#include "mpixx/core/transport/link.hpp"

namespace mpixx::detail {

/// When a large message is copied once, by process_vm_readv and process_vm_writev, and not twice.
enum class single_copy_policy : std::uint8_t {
  never,
  if_faster,    ///< Each end copies half.
  always,       ///< The same.
  by_receiver,  ///< Always, and with no help from the sender, which may not have a core.
};

/// From this size on, it matters which caches hold the memory that a payload goes to.
inline constexpr std::size_t long_payload = 4096;
inline constexpr std::size_t smallest_local_fragment = 8192;

/// Where a payload is put together before it is written past the caches.
struct alignas(cache_line) payload_stage {
  std::array<std::byte, largest_local_fragment> bytes;
};

/// What the links of one process have in common.
struct local_setup {
  process_id self;
  std::size_t lane;
  ring_shape shape;
  bool crowded;
  single_copy_policy single_copy;
  std::chrono::nanoseconds distant_read;
  std::unique_ptr<payload_stage> stage;  ///< Null where nothing is written past the caches.
  /// The ring that was last given a payload beyond a slot, until it has been warmed up.
  mutable ring_writer* cooling = nullptr;
};

class local_link final : public link {
 public:
  /// Makes the outgoing ring, in the other process's arena and of its shape, and announces it.
  local_link(const local_setup& setup, process_id other, home& other_home, const arena& memory,
             ring_shape shape);

  std::byte* reserve(std::size_t bytes) override { return reserve(bytes, true); }
  // Narrow loads and stores are slower on a tray than on a ring that has been warmed up.
  std::byte* reserve_to_gather(std::size_t bytes) override {
    return reserve(bytes, bytes < long_payload);
  }
  void commit(const packet_header& header, std::size_t bytes, bool /*may_linger*/) override {
    if (staged_for_ != nullptr) [[unlikely]] {
      write_past_caches(staged_for_, setup_.stage->bytes.data(), bytes);
    }
    out_.commit(header, bytes, carrier_);
    if (other_.asleep.anyone_listening() || out_.control().parked.load(std::memory_order_relaxed))
        [[unlikely]] {
      alert();
    }
  }
  bool send(const packet_header& header, std::span<const std::byte> payload) override;
  bool await_room() override;
  [[nodiscard]] bool should_read_first() const noexcept override {
    return trays_.top() == tray::none && !distance_.was_distant() && has_unread_packet();
  }

  bool lend(const packet_header& header, std::span<const std::byte> data) override;
  loan_state review_loan(bool urgent) override;
  bool borrow(std::span<const std::byte> payload, std::span<std::byte> to) override;

  bool looks_unchanged(std::span<const std::byte> data) noexcept override {
    return leaving_[data.size()].looks_unchanged(data);
  }
  bulk_plan plan(std::size_t bytes, sender_state sender) override;
  void note_copy(std::size_t message_bytes, std::size_t piece_bytes,
                 std::chrono::nanoseconds took) noexcept override {
    arriving_[message_bytes].note_read_from_ring(piece_bytes, took);
  }
  bool fetch(std::uint64_t address, std::span<std::byte> to, std::size_t message_bytes) override;
  std::uint64_t expose(std::span<std::byte> to, bulk_transfer& transfer) override;
  delivery deliver(std::span<const std::byte> from, std::uint64_t key,
                   bulk_transfer& transfer) override;
  void nudge() override;
  [[nodiscard]] bool may_be_gone() const noexcept override {
    return other_.left.load(std::memory_order_relaxed);
  }
  [[nodiscard]] traffic_counts traffic() const noexcept override {
    return {out_.packets(), in_.packets()};
  }

  /// Reads the other process's memory, or returns false if that is denied or turned off.
  bool read(std::uint64_t address, std::span<std::byte> to);

  void attach_incoming(mapping ring, std::uint64_t offset) noexcept;
  [[nodiscard]] bool has_packet() const noexcept { return in_.has_packet(); }
  [[nodiscard]] bool has_unread_packet() const noexcept { return in_ && has_packet(); }
  /// Gives the rings' memory back, once the other process has gone. `own` holds the incoming one.
  void abandon(const arena& own) noexcept;
  void read_packet(packet_receiver& receiver) {
    in_.read(trays_, [&](const packet_header& header, std::span<const std::byte> payload) {
      receiver.receive(*this, header, payload);
    });
    std::atomic_signal_fence(std::memory_order_seq_cst);
    if (in_.control().writer_waiting.load(std::memory_order_relaxed)) [[unlikely]] {
      wake_writer();
    }
  }
  void expect_to_answer() const noexcept { out_.expect_to_write(); }
  /// Reads up to `most` more packets, while there are any.
  void read_burst(packet_receiver& receiver, std::size_t most);
  void set_parked(bool parked) const noexcept {
    in_.control().parked.store(parked, std::memory_order_relaxed);
  }
  /// Whether no packet has come since this was last asked.
  bool was_silent() noexcept {
    return std::exchange(packets_seen_, in_.packets()) == in_.packets();
  }

 private:
  std::byte* reserve(std::size_t bytes, bool prefers_tray) noexcept {
    staged_for_ = nullptr;
    carrier_ = nullptr;
    return bytes <= sizeof(ring_slot::payload) ? out_.reserve(bytes)
                                               : reserve_beyond_slot(bytes, prefers_tray);
  }
  std::byte* reserve_beyond_slot(std::size_t bytes, bool prefers_tray) noexcept;
  void alert() noexcept;
  void wake_writer() noexcept;
  bool can_copy_directly();
  bool wants_single_copy(copy_choice& choice);

  struct open_loan {
    copy_choice* choice = nullptr;  ///< Null if there is none.
    std::chrono::steady_clock::time_point end{};
  };

  ring_writer out_;
  ring_reader in_;
  tray_stack trays_;
  tray_stack* carrier_ = nullptr;  ///< `trays_`, if the packet just reserved is on one.
  std::byte* staged_for_ = nullptr;
  home& other_;
  const local_setup& setup_;
  std::uint32_t packets_seen_ = 0;
  std::uint32_t packets_at_last_loan_ = 0;
  std::optional<bool> reachable_;
  distance_gauge distance_;
  copy_choices arriving_;
  copy_choices leaving_;
  open_loan loan_;
  std::uint64_t loans_ = 0;
  mapping out_memory_;
  mapping in_memory_;
  std::uint64_t in_offset_ = 0;
};

}  // namespace mpixx::detail
