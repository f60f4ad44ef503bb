// Wakes a local process, and copies to and from its memory.
#include "mpixx/core/shm/local_link.hpp"

#include <sys/uio.h>

#include <algorithm>
#include <cstring>

#include "mpixx/core/base/system/limits.hpp"

namespace mpixx::detail {
namespace {

using clock = std::chrono::steady_clock;

/// Below this, two system calls always cost more than the second copy.
constexpr std::size_t smallest_single_copy = 32768;

/// A sender that gets no answers can run ahead of its reader in the ring, but must wait for a loan.
constexpr std::size_t shortest_loan_one_way = 40 << 10;

/// Up to this size, what a sender has just written is in its core's own cache. A receiver that took
/// all of it from there would gain little, and the sender's next write would have to take it back.
constexpr std::size_t most_in_own_cache = 1 << 20;

/// The payload of a loan's packet.
struct loan_fields {
  std::uint64_t number;
  std::uint64_t address;
};

/// A reader that has not fetched a loan by then is busy elsewhere, or is slower than the ring.
std::chrono::nanoseconds term_of_loan(std::size_t bytes) noexcept {
  return std::chrono::nanoseconds{2000 + bytes / 4};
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

local_link::local_link(const local_setup& setup, process_id other, home& other_home,
                       const arena& memory, ring_shape shape)
    // Where ranks take turns on the cores, both ends cannot copy at once, and no piece is smaller.
    : link{other, setup.crowded ? shape.largest_payload() : smallest_local_fragment,
           shape.largest_payload()},
      other_{other_home},
      setup_{setup} {
  // A ring each way, and something for the link itself.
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
  std::atomic<std::uint64_t>& newest = other_.doors[setup.lane].newest_ring;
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
  if (setup_.cooling == &out_) setup_.cooling = nullptr;
  blank(in_memory_);
  blank(out_memory_);
  if (in_) own.free(in_offset_, in_memory_.size());
}

std::byte* local_link::reserve_beyond_slot(std::size_t bytes, bool prefers_tray) noexcept {
  const bool is_long = bytes >= long_payload;
  if (is_long && setup_.stage && distance_.reader_is_distant(out_, setup_.distant_read)) {
    staged_for_ = out_.reserve(bytes);
    setup_.cooling = nullptr;
    return staged_for_ != nullptr ? setup_.stage->bytes.data() : nullptr;
  }
  if (prefers_tray && trays_.top() != tray::none) {
    carrier_ = &trays_;
    return out_.reserve(0) != nullptr ? trays_.room_in(trays_.top()) : nullptr;
  }
  if (!setup_.crowded) {
    setup_.cooling = &out_;
  } else if (is_long) {
    out_.rewind_if_empty();
  }
  return out_.reserve(bytes);
}

bool local_link::send(const packet_header& header, std::span<const std::byte> payload) {
  std::byte* const space = reserve(payload.size());
  if (space == nullptr) return false;
  if (staged_for_ != nullptr) {
    write_past_caches(std::exchange(staged_for_, nullptr), payload.data(), payload.size());
  } else {
    // GCC 12 turns the ranges form of this into a loop over bytes.
    std::copy(payload.begin(), payload.end(), space);
  }
  commit(header, payload.size(), false);
  return true;
}

[[gnu::flatten]] void local_link::read_burst(packet_receiver& receiver, std::size_t most) {
  for (; most != 0 && has_packet(); --most) {
    in_.prefetch_slots();
    read_packet(receiver);
  }
}

bool local_link::lend(const packet_header& header, std::span<const std::byte> data) {
  copy_choice& choice = leaving_[data.size()];
  const bool one_way =
      std::exchange(packets_at_last_loan_, in_.packets()) == in_.packets() && !has_unread_packet();
  if (setup_.single_copy == single_copy_policy::if_faster &&
      ((one_way && data.size() < shortest_loan_one_way) || !choice.looks_unchanged(data))) {
    return false;
  }
  const loan_fields fields{loans_ + 1, reinterpret_cast<std::uintptr_t>(data.data())};
  if (setup_.single_copy == single_copy_policy::by_receiver || other() == setup_.self ||
      !wants_single_copy(choice) || !send(header, std::as_bytes(std::span{&fields, 1}))) {
    return false;
  }
  ++loans_;
  loan_ = {.choice = &choice, .end = clock::now() + term_of_loan(data.size())};
  return true;
}

loan_state local_link::review_loan(bool urgent) {
  loan_desk& desk = out_.control().loans;
  loan_outcome outcome = desk.outcome_of(loans_);
  if (outcome == loan_outcome::open) {
    if (!urgent && clock::now() < loan_.end) return loan_state::open;
    outcome = desk.settle(loans_, loan_outcome::unfetched);
  }
  std::exchange(loan_.choice, nullptr)->record_single(outcome == loan_outcome::fetched_quickly);
  return outcome == loan_outcome::unfetched ? loan_state::ended : loan_state::fetched;
}

bool local_link::borrow(std::span<const std::byte> payload, std::span<std::byte> to) {
  loan_fields loan{};
  std::memcpy(&loan, payload.data(), sizeof loan);
  loan_desk& desk = in_.control().loans;
  const auto start = clock::now();
  const bool fetched =
      !to.empty() && desk.outcome_of(loan.number) == loan_outcome::open && read(loan.address, to);
  loan_outcome outcome = loan_outcome::unfetched;
  if (fetched) {
    const bool quick = arriving_[to.size()].beats_ring(to.size(), clock::now() - start);
    outcome = quick ? loan_outcome::fetched_quickly : loan_outcome::fetched_slowly;
  }
  return desk.settle(loan.number, outcome) != loan_outcome::unfetched;
}

void local_link::alert() noexcept {
  // Pairs with the exchange in `shared_memory::sweep`.
  other_.doors[setup_.lane].knocked.store(true, std::memory_order_release);
  if (other_.asleep.anyone_listening()) other_.wake();
}

bool local_link::await_room() {
  if (loan_.choice != nullptr) return false;
  std::atomic<bool>& waiting = out_.control().writer_waiting;
  // A full fence, so that the look at the reader comes after it.
  if (!waiting.load(std::memory_order_relaxed)) waiting.store(true, std::memory_order_seq_cst);
  return !out_.reader_moved();
}

void local_link::wake_writer() noexcept {
  in_.control().writer_waiting.store(false, std::memory_order_seq_cst);
  if (other_.asleep.anyone_listening()) other_.wake();
  nudge();
}

void local_link::nudge() {
  const auto is_inside = [&](std::size_t lane) {
    return other_.doors[lane].inside_mpi.load(std::memory_order_relaxed);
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

bool local_link::wants_single_copy(copy_choice& choice) {
  if (setup_.single_copy == single_copy_policy::never) return false;
  return (setup_.single_copy != single_copy_policy::if_faster || choice.next_is_single()) &&
         can_copy_directly();
}

bulk_plan local_link::plan(std::size_t bytes, sender_state sender) {
  if (other() == setup_.self) return {.fetched = bytes};
  const bool cannot_pay = bytes < smallest_single_copy ||
                          (sender.is_busy && !sender.repeats && bytes <= most_in_own_cache);
  if ((cannot_pay && setup_.single_copy == single_copy_policy::if_faster) ||
      !wants_single_copy(arriving_[bytes])) {
    return {.exposed = false};
  }
  const bool alone = sender.is_busy || setup_.single_copy == single_copy_policy::by_receiver;
  return {.fetched = alone ? bytes : bytes / 2};
}

bool local_link::read(std::uint64_t address, std::span<std::byte> to) {
  return setup_.single_copy != single_copy_policy::never && can_copy_directly() &&
         copy_across(::process_vm_readv, other_.pid, to.data(), address, to.size());
}

bool local_link::fetch(std::uint64_t address, std::span<std::byte> to, std::size_t message_bytes) {
  if (other() == setup_.self) {
    std::memmove(to.data(), reinterpret_cast<const void*>(address), to.size());
    return true;
  }
  const auto start = clock::now();
  const bool done = read(address, to);
  copy_choice& choice = arriving_[message_bytes];
  // If the sender copies the rest meanwhile, the message takes little longer than this share.
  choice.record_single(
      choice.beats_ring((2 * to.size() + message_bytes) / 3, clock::now() - start));
  return done;
}

std::uint64_t local_link::expose(std::span<std::byte> to, bulk_transfer& /*transfer*/) {
  return reinterpret_cast<std::uintptr_t>(to.data());
}

delivery local_link::deliver(std::span<const std::byte> from, std::uint64_t key,
                             bulk_transfer& /*transfer*/) {
  return can_copy_directly() &&
                 copy_across(::process_vm_writev, other_.pid, from.data(), key, from.size())
             ? delivery::written
             : delivery::refused;
}

}  // namespace mpixx::detail
