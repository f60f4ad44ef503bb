// Sets up the rings to a local process, wakes it, and copies to and from its memory.
#include "mpixx/core/shm/local_link.hpp"

#include <sys/uio.h>

#include <cstring>

#include "mpixx/core/base/system/limits.hpp"

namespace mpixx::detail {
namespace {

link_limits limits_of(const local_setup& setup, process_id other, ring_shape shape) noexcept {
  constexpr std::size_t smallest_fragment = 8192;
  const bool is_self = other == setup.self;
  // Where ranks take turns on the cores, both ends cannot copy at once, so small pieces gain
  // nothing.
  return {.smallest_fragment = setup.oversubscribed ? shape.largest_payload() : smallest_fragment,
          .largest_fragment = shape.largest_payload(),
          .smallest_read = is_self ? 1 : setup.smallest_read,
          .smallest_write = is_self ? link_limits::never : setup.smallest_write};
}

/// `call` is process_vm_readv or process_vm_writev, which move at most 2 GiB at a time.
template <class Call>
bool copy_across(Call call, pid_t pid, const std::byte* local, std::uint64_t remote,
                 std::size_t bytes) noexcept {
  for (std::size_t done = 0; done < bytes;) {
    const iovec here{.iov_base = const_cast<std::byte*>(local + done), .iov_len = bytes - done};
    const iovec there{.iov_base = reinterpret_cast<void*>(remote + done), .iov_len = bytes - done};
    const ssize_t moved = call(pid, &here, 1, &there, 1, 0);
    if (moved <= 0) return false;
    done += static_cast<std::size_t>(moved);
  }
  return true;
}

}  // namespace

local_link::local_link(const local_setup& setup, process_id other, control_block& other_block,
                       const arena& memory, ring_shape shape)
    : link{other, limits_of(setup, other, shape)}, other_{other_block}, setup_{setup} {
  // The room is for a ring each way, and for the link itself.
  make_room_for_mappings(3 * shape.total_bytes());
  const std::uint64_t offset = memory.allocate(shape.total_bytes());
  out_memory_ = memory.map(offset, shape.total_bytes());
  out_ = {out_memory_.data(), shape};
  // Another job's rings may have another shape, and then neither end starts with any.
  trays_ = {out_memory_.data() + shape.bytes_before_trays(),
            shape == setup.shape ? shape.trays() : 0, shape.largest_payload()};
  ring_control& control = out_.control();
  control.writer = setup.self;
  control.parked.store(true, std::memory_order_relaxed);
  std::atomic<std::uint64_t>& newest = other_.lanes[setup.lane].newest_ring;
  std::uint64_t top = newest.load(std::memory_order_relaxed);
  do {
    control.announced_before = top;
    // Pairs with the exchange in `shared_memory::sweep`.
  } while (!newest.compare_exchange_weak(top, offset, std::memory_order_release,
                                         std::memory_order_relaxed));
}

void local_link::attach_incoming(mapping ring, std::uint64_t offset) noexcept {
  in_offset_ = offset;
  in_memory_ = std::move(ring);
  in_ = {in_memory_.data(), setup_.shape};
  trays_.attach_others(in_memory_.data() + setup_.shape.bytes_before_trays());
}

void local_link::abandon(const arena& own) noexcept {
  blank(in_memory_);
  blank(out_memory_);
  if (in_) own.free(in_offset_, in_memory_.size());
}

std::byte* local_link::reserve_beyond_slot(std::size_t bytes) noexcept {
  constexpr std::size_t long_payload = 4096;
  if (trays_.top() != tray::none) {
    carrier_ = &trays_;
    return out_.reserve(0) != nullptr ? trays_.room_in(trays_.top()) : nullptr;
  }
  // The ranks that ran meanwhile have pushed most of the ring out of this core's caches.
  if (setup_.oversubscribed && bytes >= long_payload) out_.rewind_if_empty();
  return out_.reserve(bytes);
}

[[gnu::flatten]] void local_link::read_burst(packet_receiver& receiver, std::size_t most) {
  for (; most != 0 && has_packet(); --most) {
    in_.prefetch_slots();
    read_packet(receiver);
  }
}

void local_link::alert() noexcept {
  // Pairs with the exchange in `shared_memory::sweep`.
  other_.lanes[setup_.lane].needs_sweep.store(true, std::memory_order_release);
  if (other_.asleep.anyone_listening()) other_.wake();
}

bool local_link::await_room() {
  std::atomic<bool>& waiting = out_.control().writer_waiting;
  // This store is a full fence, so that the look at the reader comes after it.
  if (!waiting.load(std::memory_order_relaxed)) waiting.store(true, std::memory_order_seq_cst);
  return !out_.reader_moved();
}

void local_link::wake_writer() noexcept {
  in_.control().writer_waiting.store(false, std::memory_order_seq_cst);
  if (other_.asleep.anyone_listening()) other_.wake();
  wake_helper();
}

void local_link::wake_helper() {
  const auto is_inside = [&](std::size_t lane) {
    return other_.lanes[lane].inside_mpi.load(std::memory_order_relaxed);
  };
  // The exchange pairs with the store in `shared_memory::helper_goes_idle`.
  if (other() != setup_.self && !is_inside(0) && !is_inside(setup_.lane) &&
      other_.helper_idle.load(std::memory_order_relaxed) &&
      other_.helper_idle.exchange(false, std::memory_order_acquire)) {
    other_.bell(listener::helper).ring();
  }
}

// Yama, seccomp or a PID namespace may stand in the way; the rings then carry everything.
bool local_link::can_copy_directly() {
  if (!reachable_) {
    std::uint64_t seen = 0;
    reachable_ = copy_across(::process_vm_readv, other_.pid, reinterpret_cast<std::byte*>(&seen),
                             other_.proof_address, sizeof seen) &&
                 seen == ~other_.signature;
  }
  return *reachable_;
}

bool local_link::read(std::uint64_t address, std::span<std::byte> to) {
  if (other() == setup_.self) {
    std::memmove(to.data(), reinterpret_cast<const void*>(address), to.size());
    return true;
  }
  return can_copy_directly() &&
         copy_across(::process_vm_readv, other_.pid, to.data(), address, to.size());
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
  const bool done = !on_device && can_copy_directly() &&
                    copy_across(::process_vm_writev, other_.pid, from.data(), address, from.size());
  return done ? write_result::done : write_result::refused;
}

}  // namespace mpixx::detail
