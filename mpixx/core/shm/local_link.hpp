// The link to a process of this machine: a ring each way, and direct copies for large messages.
#pragma once

#include <cstdint>
#include <optional>

#include "mpixx/core/base/system/mapping.hpp"
#include "mpixx/core/shm/arena.hpp"
#include "mpixx/core/shm/control_block.hpp"
#include "mpixx/core/transport/link.hpp"

namespace mpixx::detail {

/// What the links of one process have in common.
struct local_setup {
  process_id self;
  std::size_t lane;
  ring_shape shape;
  bool oversubscribed;
  // From these sizes on, a rendezvous uses process_vm_readv and process_vm_writev.
  std::size_t smallest_read = link_limits::never;
  std::size_t smallest_write = link_limits::never;
};

class local_link final : public link {
 public:
  /// Makes the outgoing ring, in the other process's arena and of its shape, and announces it.
  local_link(const local_setup& setup, process_id other, control_block& other_block,
             const arena& memory, ring_shape shape);

  std::byte* reserve(std::size_t bytes) override {
    carrier_ = nullptr;
    return bytes <= sizeof(ring_slot::payload) ? out_.reserve(bytes) : reserve_beyond_slot(bytes);
  }
  void commit(const packet_header& header, std::size_t bytes, bool /*may_batch*/) override {
    out_.commit(header, bytes, carrier_);
    if (other_.asleep.anyone_listening() || out_.control().parked.load(std::memory_order_relaxed))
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
    return other_.left.load(std::memory_order_relaxed);
  }
  [[nodiscard]] traffic_counts traffic() const noexcept override {
    return {out_.packets(), in_.packets()};
  }

  void attach_incoming(mapping ring, std::uint64_t offset) noexcept;
  [[nodiscard]] bool has_packet() const noexcept { return in_.has_packet(); }
  [[nodiscard]] bool has_unread_packet() const noexcept { return in_ && has_packet(); }
  /// Frees the rings once the other process has gone. The incoming ring lies in `own`.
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
  /// Says whether no packet has come since this was last asked.
  bool was_silent() noexcept {
    return std::exchange(packets_seen_, in_.packets()) == in_.packets();
  }

 private:
  std::byte* reserve_beyond_slot(std::size_t bytes) noexcept;
  void alert() noexcept;
  void wake_writer() noexcept;
  bool can_copy_directly();

  ring_writer out_;
  ring_reader in_;
  tray_stack trays_;
  tray_stack* carrier_ = nullptr;  ///< `trays_`, if the packet just reserved is on one.
  control_block& other_;
  const local_setup& setup_;
  std::uint32_t packets_seen_ = 0;
  std::optional<bool> reachable_;
  mapping out_memory_;
  mapping in_memory_;
  std::uint64_t in_offset_ = 0;
};

}  // namespace mpixx::detail
