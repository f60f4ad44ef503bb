// Sends packets to a local process, wakes it, and copies to and from its memory.
#include "mpixx/core/shm/link/local_link.hpp"

#include <array>
#include <cstring>

#include "mpixx/core/base/system/fence.hpp"
#include "mpixx/core/base/system/limits.hpp"

namespace mpixx::detail {
namespace {

/// Packets to a process that has finalized and gone are written here. Only the main lane lets go of
/// such a process, so its lock guards this.
alignas(cache_line) std::array<std::byte, largest_local_fragment> wastebasket;

link_limits limits_of(const local_setup& setup, process_id other) noexcept {
  constexpr std::size_t smallest_fragment = 8192;
  const bool is_self = other == setup.self;
  // Where ranks take turns on the cores, both ends cannot copy at once, so small pieces gain
  // nothing.
  return {.smallest_fragment = setup.oversubscribed ? largest_local_fragment : smallest_fragment,
          .largest_fragment = largest_local_fragment,
          .smallest_read = is_self ? 1 : setup.smallest_read,
          .smallest_write = is_self ? link_limits::never : setup.smallest_write,
          .smallest_get = is_self ? 1 : setup.smallest_get};
}

}  // namespace

mapping map_inbox(lane_control& owner, const arena& memory) {
  // The acquires pair with the exchange, so whoever has the offset finds the file long enough.
  std::uint64_t offset = owner.inbox_offset.load(std::memory_order_acquire);
  if (offset == 0) {
    const std::uint64_t made = memory.allocate(inbox::total_bytes());
    if (owner.inbox_offset.compare_exchange_strong(offset, made, std::memory_order_acq_rel)) {
      offset = made;
    } else {
      memory.free(made, inbox::total_bytes());
    }
  }
  // The room is for the inbox, and for the link itself.
  make_room_for_mappings(2 * inbox::total_bytes());
  return memory.map(offset, inbox::total_bytes());
}

local_link::local_link(local_setup& setup, process_id other, control_block& other_block,
                       const arena& other_memory)
    : link{other, limits_of(setup, other)},
      other_{&other_block},
      setup_{setup},
      other_memory_{other_memory},
      inbox_memory_{map_inbox(other_block.lanes[setup.lane], other_memory)},
      inbox_{other_block.lanes[setup.lane].inbox, inbox_memory_.data()},
      sample_start_{setup.inbox_packets},
      copier_{other_block.identity} {}

[[gnu::flatten]] std::byte* local_link::reserve_beyond_slot(std::size_t bytes) noexcept {
  constexpr std::size_t long_payload = 4096;
  if (!out_) [[unlikely]] {
    if (has_let_go()) return drops_packets_ ? wastebasket.data() : nullptr;
    // The engine gives up a reservation if it cannot read the data from a device.
    if (claimed_ != nullptr) inbox_.release(*claimed_);
    bytes_wanted_ = bytes;
    claimed_ = claim(bytes);
    return claimed_ != nullptr ? claimed_->room_for(bytes) : nullptr;
  }
  if (trays_.top() != tray::none) {
    carrier_ = &trays_;
    return out_.reserve(0) != nullptr ? trays_.room_in(trays_.top()) : nullptr;
  }
  // The ranks that ran meanwhile have pushed most of the ring out of this core's caches.
  if (setup_.oversubscribed && bytes >= long_payload) out_.rewind_if_empty();
  return out_.reserve(bytes);
}

inbox_cell* local_link::claim(std::size_t bytes) noexcept {
  // The claim releases this store to `shared_memory::free_lost_cells`.
  setup_.control.writes_to.store(other().rank + 1, std::memory_order_relaxed);
  inbox_cell* const cell = inbox_.claim(bytes);
  if (cell == nullptr) setup_.control.writes_to.store(0, std::memory_order_relaxed);
  return cell;
}

void local_link::publish(inbox_cell& filled, const packet_header& header) noexcept {
  filled.writer = setup_.self;
  filled.header = header;
  inbox_.publish(filled);
  // Pairs with the acquire in `shared_memory::free_lost_cells`.
  setup_.control.writes_to.store(0, std::memory_order_release);
  if (other_->asleep.anyone_listening()) other_->wake();
}

void local_link::commit_to_inbox(const packet_header& header) noexcept {
  ++sent_;
  if (drops_packets_) return;
  publish(*std::exchange(claimed_, nullptr), header);
  count_inbox_packet();
}

void local_link::take_from_inbox(const packet_header& header, std::span<const std::byte> payload,
                                 packet_receiver& receiver) {
  if (header.kind == packet_header::transport_kind) return take_notice(header, receiver);
  receiver.receive(*this, header, payload);
  ++received_;
  count_inbox_packet();
}

[[gnu::flatten]] void local_link::read_burst(packet_receiver& receiver, std::size_t most) {
  for (; most != 0 && has_packet(); --most) {
    in_.prefetch_slots();
    read_packet(receiver);
  }
}

void local_link::alert() noexcept {
  // Pairs with the exchange in `shared_memory::sweep`.
  other_->lanes[setup_.lane].needs_sweep.store(true, std::memory_order_release);
  if (other_->asleep.anyone_listening()) other_->wake();
}

bool local_link::await_room() {
  if (has_let_go()) return !drops_packets_;
  if (!out_) return inbox_.await_room(setup_.self, bytes_wanted_);
  std::atomic<bool>& waiting = out_.control().writer_waiting;
  if (!waiting.load(std::memory_order_relaxed)) {
    waiting.store(true, std::memory_order_seq_cst);
    fence_after_atomic();  // The look at the reader must come after the store.
  }
  return !out_.reader_moved();
}

void local_link::wake_writer() noexcept {
  in_.control().writer_waiting.store(false, std::memory_order_seq_cst);
  other_->wake_for_room(setup_.lane);
}

void local_link::wake_helper() {
  if (other() != setup_.self) other_->wake_helper(setup_.lane);
}

bool local_link::read(std::uint64_t address, std::span<std::byte> to) {
  if (other() != setup_.self) return copier_.read(address, to);
  std::memmove(to.data(), reinterpret_cast<const void*>(address), to.size());
  return true;
}

// Host memory needs no registration, so its remote key is its address.
remote_key local_link::expose(std::span<std::byte> to, bool on_device,
                              bulk_transfer& /*transfer*/) {
  if (on_device) return {};
  const auto address = reinterpret_cast<std::uintptr_t>(to.data());
  const auto key = std::as_bytes(std::span{&address, 1});
  return {key.begin(), key.end()};
}

write_result local_link::write(std::span<const std::byte> from, bool on_device,
                               std::span<const std::byte> key, bulk_transfer& /*transfer*/) {
  std::uintptr_t address = 0;
  std::memcpy(&address, key.data(), sizeof address);
  return !on_device && copier_.write(from, address) ? write_result::done : write_result::refused;
}

}  // namespace mpixx::detail
