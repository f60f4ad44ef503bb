// The link to a process of this machine. Packets go to that process's inbox, or through a pair of
// rings while the two processes are busy with each other. Large messages are copied directly.
//
// The process with the lower id makes the rings. Each end then sends two notices through the
// other's inbox: one before its first packet in its ring, and one after its last. So packets stay
// in order, and neither end ever waits for the other. An end answers a notice with its own, and the
// rings are freed when both ends have sent and read both.
#pragma once

#include <cstdint>

#include "mpixx/core/base/system/mapping.hpp"
#include "mpixx/core/shm/arena.hpp"
#include "mpixx/core/shm/control_block.hpp"
#include "mpixx/core/shm/link/ring.hpp"
#include "mpixx/core/transport/link.hpp"

namespace mpixx::detail {

/// What the links of one lane have in common.
struct local_setup {
  process_id self;
  std::size_t lane;
  const arena& memory;
  lane_control& control;
  std::uint32_t ring_bytes;
  bool oversubscribed = false;
  // From these sizes on, a rendezvous uses process_vm_readv and process_vm_writev.
  std::size_t smallest_read = link_limits::never;
  std::size_t smallest_write = link_limits::never;
  std::size_t smallest_get = link_limits::never;
  /// This counts the packets that all links have sent or received through inboxes.
  std::uint32_t inbox_packets = 0;
};

/// Maps the cells of a lane's inbox. Whoever needs them first allocates them, so a process may
/// write to one that has yet to start.
mapping map_inbox(lane_control& owner, const arena& memory);

class local_link final : public link {
 public:
  /// A lane has rings with at most this many peers, which bounds its memory and its polling.
  static constexpr int most_ring_pairs = 12;

  local_link(local_setup& setup, process_id other, control_block& other_block,
             const arena& other_memory);

  std::byte* reserve(std::size_t bytes) override {
    carrier_ = nullptr;
    return out_ && bytes <= sizeof(ring_slot::payload) ? out_.reserve(bytes)
                                                       : reserve_beyond_slot(bytes);
  }
  void commit(const packet_header& header, std::size_t bytes, bool /*may_batch*/) override {
    if (!out_) [[unlikely]] {
      return commit_to_inbox(header);
    }
    out_.commit(header, bytes, carrier_);
    if (other_->asleep.anyone_listening() || out_.control().parked.load(std::memory_order_relaxed))
        [[unlikely]] {
      alert();
    }
  }
  bool await_room() override;
  bool read(std::uint64_t address, std::span<std::byte> to) override;
  remote_key expose(std::span<std::byte> to, bool on_device, bulk_transfer& transfer) override;
  write_result write(std::span<const std::byte> from, bool on_device,
                     std::span<const std::byte> key, bulk_transfer& transfer) override;
  void wake_helper() override;
  [[nodiscard]] bool may_be_gone() const noexcept override {
    // Pairs with the release in `set_left`, so that later polls find all that the process has sent.
    return other_->left.load(std::memory_order_acquire);
  }
  [[nodiscard]] traffic_counts traffic() const noexcept override {
    return {sent_ + out_.packets(), received_ + in_.packets()};
  }

  /// Handles a packet or a notice that the other process has put in this lane's inbox.
  void take_from_inbox(const packet_header& header, std::span<const std::byte> payload,
                       packet_receiver& receiver);
  /// Sends the notices that found no room, and gives up rings that have been idle since the last
  /// review.
  void review_rings();
  /// Lets go of all that is shared with the other process, which has gone, so that its control
  /// block and arena may be unmapped. Communicators and messages may still point to this link. It
  /// drops the packets for a process that has finalized. It has no room for those for one that has
  /// died, so that their operations stay pending until the news of that fails them.
  void let_go() noexcept;

  // Reading the incoming ring.

  [[nodiscard]] bool reads_ring() const noexcept { return static_cast<bool>(in_); }
  [[nodiscard]] bool has_packet() const noexcept { return in_.has_packet(); }
  void read_packet(packet_receiver& receiver) {
    in_.read(trays_, [&](const packet_header& header, std::span<const std::byte> payload) {
      receiver.receive(*this, header, payload);
    });
    std::atomic_signal_fence(std::memory_order_seq_cst);
    if (in_.control().writer_waiting.load(std::memory_order_relaxed)) [[unlikely]] {
      wake_writer();
    }
  }
  void expect_to_answer() const noexcept {
    if (out_) out_.expect_to_write();
  }
  /// Reads up to `most` more packets, while there are any.
  void read_burst(packet_receiver& receiver, std::size_t most);
  void set_parked(bool parked) const noexcept {
    in_.control().parked.store(parked, std::memory_order_relaxed);
  }
  /// Says whether no packet has come since this was last asked.
  bool was_silent() noexcept {
    return std::exchange(packets_seen_, in_.packets()) == in_.packets();
  }

 private:
  /// The memory of both rings and their trays.
  struct ring_pair {
    mapping memory;
    std::uint64_t offset = 0;
    ring_shape shape{};
    bool writing_has_ended = false;
    bool reading_has_ended = false;
  };

  [[nodiscard]] bool has_let_go() const noexcept { return inbox_memory_.data() == nullptr; }
  std::byte* reserve_beyond_slot(std::size_t bytes) noexcept;
  inbox_cell* claim(std::size_t bytes) noexcept;
  void commit_to_inbox(const packet_header& header) noexcept;
  void publish(inbox_cell& filled, const packet_header& header) noexcept;
  void alert() noexcept;
  void wake_writer() noexcept;

  // These are in ring_pairs.cpp.
  [[nodiscard]] bool makes_rings() const noexcept { return setup_.self < other(); }
  [[nodiscard]] const arena& arena_of_rings() const noexcept {
    return makes_rings() ? setup_.memory : other_memory_;
  }
  void count_inbox_packet() noexcept;
  void make_rings() noexcept;
  void map_rings(std::uint64_t offset, std::uint32_t ring_bytes);
  void take_notice(const packet_header& notice, packet_receiver& receiver);
  bool send_notice(std::uint8_t variant) noexcept;
  void begin_writing() noexcept;
  void end_writing() noexcept;

  ring_writer out_;  ///< This is empty while packets go to the inbox.
  ring_reader in_;
  tray_stack trays_;
  tray_stack* carrier_ = nullptr;  ///< `trays_`, if the packet just reserved is on one.
  control_block* other_;
  local_setup& setup_;
  std::uint32_t packets_seen_ = 0;

  const arena& other_memory_;
  mapping inbox_memory_;
  inbox inbox_;                    ///< This is the other process's inbox.
  inbox_cell* claimed_ = nullptr;  ///< This cell has the packet just reserved.
  std::size_t bytes_wanted_ = 0;   ///< This is the size of the packet last tried in the inbox.
  // These count the packets that did not go through the present rings.
  std::uint32_t sent_ = 0;
  std::uint32_t received_ = 0;
  std::uint32_t sample_packets_ = 0;
  std::uint32_t sample_start_ = 0;  ///< This is `local_setup::inbox_packets` when the sample began.
  std::uint64_t packets_at_review_ = 0;
  bool drops_packets_ = false;
  ring_pair rings_;
  direct_copier copier_;
};

}  // namespace mpixx::detail
