// Gives a busy link a pair of rings, and takes them back. local_link.hpp has the protocol.
#include <exception>

#include "mpixx/core/base/system/limits.hpp"
#include "mpixx/core/shm/link/local_link.hpp"

namespace mpixx::detail {
namespace {

// These are the variants of a notice.
constexpr std::uint8_t ring_begins = 0;
constexpr std::uint8_t ring_ends = 1;

/// Takes one of a lane's places for a ring pair. The count orders nothing else.
bool take_place(lane_control& lane) noexcept {
  int pairs = lane.ring_pairs.load(std::memory_order_relaxed);
  while (pairs < local_link::most_ring_pairs) {
    if (lane.ring_pairs.compare_exchange_weak(pairs, pairs + 1, std::memory_order_relaxed)) {
      return true;
    }
  }
  return false;
}

void leave_place(lane_control& lane) noexcept {
  lane.ring_pairs.fetch_sub(1, std::memory_order_relaxed);
}

}  // namespace

/// A link is busy if it has a fair share of the lane's inbox packets, for some time. A neighbour in
/// a grid has, and a partner in a large all-to-all has not.
void local_link::count_inbox_packet() noexcept {
  constexpr std::uint32_t sample = 32;
  constexpr std::uint32_t smallest_share = 32;
  ++setup_.inbox_packets;
  if (++sample_packets_ < sample) return;
  sample_packets_ = 0;
  const std::uint32_t of_all_links =
      setup_.inbox_packets - std::exchange(sample_start_, setup_.inbox_packets);
  if (rings_.offset == 0 && makes_rings() && of_all_links <= sample * smallest_share) make_rings();
  begin_writing();
}

void local_link::make_rings() noexcept {
  lane_control& others = other_->lanes[setup_.lane];
  if (may_be_gone() || !take_place(setup_.control)) return;
  if (!take_place(others)) return leave_place(setup_.control);
  const std::size_t bytes = ring_shape::of(setup_.ring_bytes).bytes_of_pair();
  std::uint64_t offset = 0;
  try {
    offset = setup_.memory.allocate(bytes);
    map_rings(offset, setup_.ring_bytes);
  } catch (const std::exception&) {
    // The inbox serves where a limit of the system leaves no room for rings.
    if (offset != 0) setup_.memory.free(offset, bytes);
    leave_place(others);
    leave_place(setup_.control);
  }
}

void local_link::map_rings(std::uint64_t offset, std::uint32_t ring_bytes) {
  const ring_shape shape = ring_shape::of(ring_bytes);
  make_room_for_mappings(shape.bytes_of_pair());
  rings_ = {.memory = arena_of_rings().map(offset, shape.bytes_of_pair()),
            .offset = offset,
            .shape = shape};
  trays_ = {rings_.memory.data() + 2 * shape.total_bytes(), shape.trays(), makes_rings() ? 0U : 1U};
}

bool local_link::send_notice(std::uint8_t variant) noexcept {
  inbox_cell* const cell = claim(0);
  if (cell == nullptr) return false;
  publish(*cell, {.kind = packet_header::transport_kind,
                  .variant = variant,
                  .word = rings_.offset,
                  .size = rings_.shape.bytes});
  return true;
}

/// Does nothing unless there are rings that this end has yet to write to.
void local_link::begin_writing() noexcept {
  if (rings_.offset == 0 || out_ || rings_.writing_has_ended || !send_notice(ring_begins)) return;
  out_ = {rings_.memory.data() + (makes_rings() ? 0 : rings_.shape.total_bytes()), rings_.shape};
}

void local_link::end_writing() noexcept {
  if (out_ && send_notice(ring_ends)) {
    sent_ += std::exchange(out_, {}).packets();
    rings_.writing_has_ended = true;
    leave_place(setup_.control);
  }
  if (!rings_.writing_has_ended || !rings_.reading_has_ended) return;
  // This orders the other end's last access before the memory is freed.
  if (rings_.memory.at<ring_control>(0).one_end_is_done.exchange(true, std::memory_order_acq_rel)) {
    arena_of_rings().free(rings_.offset, rings_.memory.size());
  }
  rings_ = {};
}

void local_link::take_notice(const packet_header& notice, packet_receiver& receiver) {
  if (has_let_go()) return;
  if (notice.variant == ring_begins) {
    if (!makes_rings()) map_rings(notice.word, static_cast<std::uint32_t>(notice.size));
    in_ = {rings_.memory.data() + (makes_rings() ? rings_.shape.total_bytes() : 0), rings_.shape};
    return begin_writing();
  }
  read_burst(receiver, SIZE_MAX);
  received_ += std::exchange(in_, {}).packets();
  rings_.reading_has_ended = true;
  begin_writing();
  end_writing();
}

void local_link::review_rings() {
  const auto [sent, received] = traffic();
  const bool was_idle = std::exchange(packets_at_review_, sent + received) == sent + received;
  begin_writing();
  if (was_idle || rings_.reading_has_ended) end_writing();
}

void local_link::let_go() noexcept {
  if (has_let_go()) return;
  drops_packets_ = may_be_gone() && !other_->has_died;
  static control_block nobody;
  nobody.left.store(true, std::memory_order_relaxed);
  other_ = &nobody;
  copier_ = direct_copier{nobody.identity};
  inbox_memory_ = {};
  if (rings_.offset == 0) return;
  sent_ += std::exchange(out_, {}).packets();
  received_ += std::exchange(in_, {}).packets();
  arena_of_rings().free(rings_.offset, rings_.memory.size());
  if (!std::exchange(rings_, {}).writing_has_ended) leave_place(setup_.control);
  trays_ = {};
}

}  // namespace mpixx::detail
