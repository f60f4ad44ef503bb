// Selects among the algorithms through shared memory, and has those for short data and few ranks.
#include "mpixx/core/collective/algorithms/shared_memory.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <span>

#include "mpixx/core/base/system/spin.hpp"
#include "mpixx/core/collective/algorithms/shared_levels.hpp"

namespace mpixx::detail::collective {
namespace {

using access = shared_rounds::access;

constexpr std::size_t area_bytes = shared_rounds::area_bytes;
constexpr std::size_t payload_bytes = shared_rounds::payload_bytes;

bool on_host(const buffer& one, const buffer& other) noexcept {
  return one.kind == memory_kind::host && other.kind == memory_kind::host;
}

/// Calls `finish` after a call's only round, unless the call is given up. A round that need not
/// suspend takes no coroutine frame, which would be much of a short call's time.
template <class Finish>
coroutine after(shared_rounds::round_end round, const Finish& finish) {
  if (round.await_ready()) [[likely]] {
    if (round.await_resume()) finish();
    return {};
  }
  // NOLINTNEXTLINE(performance-unnecessary-value-param): the coroutine outlives this call.
  return [](shared_rounds::round_end awaited, Finish rest) -> coroutine {
    const bool agreed = co_await awaited;
    if (agreed) rest();
  }(round, finish);
}

/// A call that moves no data through shared memory.
coroutine only_agree(algorithm_comm& comm, shared_rounds& shared, const shared_call& call,
                     bool is_possible) {
  return after(shared.agree(comm, call, is_possible), [] {});
}

std::int16_t root_in_call(const shared_rounds& shared, int root) noexcept {
  if (root == all_ranks) return all_ranks;
  const hierarchy& layout = *shared.layout;
  return static_cast<std::int16_t>(layout.position_of[root] - layout.host_around(root).first);
}

/// Whether data is so short that one round should reduce all of it.
bool suits_one_round(const shared_rounds& shared, std::size_t bytes) noexcept {
  const hierarchy& layout = *shared.layout;
  if (bytes <= payload_bytes) return true;
  if (!layout.is_flat()) return bytes <= 4 << 10;
  return bytes * (layout.position_of.size() - 1) <= (layout.oversubscribed ? 8 << 10 : 2 << 10);
}

/// An `out` of another size than `in` gets nothing.
[[gnu::always_inline]] inline coroutine reduce_in_one_round(algorithm_comm& comm,
                                                            shared_rounds& shared,
                                                            const shared_call& call, kernel combine,
                                                            std::size_t count, const buffer& in,
                                                            const buffer& out) {
  std::byte* const operand = shared.private_memory(2 * in.size);
  const bool keeps = out.size == in.size;
  const bool direct = keeps && out.is_host_run();
  const round_reduction data{combine, count, operand, direct ? out.first() : operand + in.size};
  pack(in, 0, {operand, in.size});
  const shared_rounds::round_end round = shared.agree(comm, call, true, data);
  if (direct || !keeps) return after(round, [] {});
  return after(round, [result = data.result, out] { unpack({result, out.size}, out, 0); });
}

/// An allreduce in a flat hierarchy, in which each rank reduces one piece of each chunk. In a
/// round, a rank publishes the others' pieces of one chunk, and its result for the previous chunk.
/// A rank with a core of its own writes that result over the pieces that it reduced: it has just
/// read those cache lines, and so need not take them from another core.
[[gnu::noinline]] coroutine allreduce_in_chunks(algorithm_comm& comm, shared_rounds& shared,
                                                shared_call call, kernel combine, buffer in,
                                                buffer out) {
  const bool oversubscribed = shared.layout->oversubscribed;
  const std::size_t ranks = comm.size;
  const std::size_t element = in.type->element_size;
  const std::size_t grain = 64 * element;
  const std::size_t piece =
      std::min(area_bytes / ranks / grain, (in.size - 1) / (ranks * grain) + 1) * grain;
  const std::size_t chunk = piece * ranks;
  const auto for_pieces = [&](std::size_t start, auto action) {
    for (std::size_t rank = 0; rank < ranks && start + rank * piece < in.size; ++rank) {
      const std::size_t offset = start + rank * piece;
      action(static_cast<int>(rank), offset, std::min(piece, in.size - offset));
    }
  };
  const auto publish_inputs = [&](int rank, std::size_t offset, std::size_t bytes) {
    if (rank != comm.rank) pack(in, offset, shared.room(rank * piece, bytes));
  };
  const auto reduce_own = [&](int rank, std::size_t offset, std::size_t bytes) {
    if (rank != comm.rank) return;
    std::byte* const spare = shared.private_memory(2 * piece);
    if (!in.is_host_run()) pack(in, offset, {spare, bytes});
    const std::byte* const own = in.is_host_run() ? in.first() + offset : spare;
    const auto operand = [&](int from) {
      return from == rank ? own : shared.published(from, rank * piece, bytes).data();
    };
    // A kernel's stores would fetch each line from its last reader, which a copy need not do.
    const bool direct = out.is_host_run() && (out.first() + offset != own || rank < 2);
    std::byte* const result = direct ? out.first() + offset : spare + piece;
    for (int from = 1; from < comm.size; ++from) {
      combine(from == 1 ? operand(0) : result, operand(from), result, bytes / element);
    }
    if (oversubscribed) std::memcpy(shared.room(rank * piece, bytes).data(), result, bytes);
    for (int to = 0; !oversubscribed && to < comm.size; ++to) {
      if (to == rank) continue;
      std::memcpy(shared.reach(to, shared.area(0) + rank * piece, bytes, access::write), result,
                  bytes);
    }
    if (!direct) unpack({result, bytes}, out, offset);
  };
  const auto take_result = [&](int rank, std::size_t offset, std::size_t bytes) {
    if (rank == comm.rank) return;
    const std::size_t place = shared.area(oversubscribed ? 0 : 1) + rank * piece;
    unpack({shared.reach(oversubscribed ? rank : comm.rank, place, bytes, access::read), bytes},
           out, offset);
  };
  for_pieces(0, publish_inputs);
  const bool agreed = co_await shared.agree(comm, call, true);
  for (std::size_t start = 0; agreed && start < in.size; start += chunk) {
    for_pieces(start, reduce_own);
    for_pieces(start + chunk, publish_inputs);
    co_await shared.end_round();
    for_pieces(start, take_result);
  }
}

/// An allreduce in a flat hierarchy. Each rank's area holds one piece of the running result, and in
/// each round every rank adds its input to a different piece. That copies least, but takes a round
/// for each rank.
[[gnu::noinline]] coroutine allreduce_by_ring(algorithm_comm& comm, shared_rounds& shared,
                                              shared_call call, kernel combine, buffer in,
                                              buffer out) {
  constexpr std::size_t longest_piece = 128 << 10;
  const std::size_t ranks = comm.size;
  const std::size_t element = in.type->element_size;
  const std::size_t grain = 64 * element;
  const std::size_t piece =
      std::min(longest_piece / grain, (in.size - 1) / (ranks * grain) + 1) * grain;
  for (std::size_t start = 0; start < in.size; start += piece * ranks) {
    const bool goes_on = co_await end_round_at(start, comm, shared, call);
    if (!goes_on) co_return;
    // The areas are those of the last round, which may be read until the next.
    const auto at_turn = [&](std::size_t turn, std::size_t rounds_left, auto action) {
      const std::size_t index = (comm.rank + turn) % ranks;
      const std::size_t offset = std::min(start + index * piece, in.size);
      const std::size_t bytes = std::min(piece, in.size - offset);
      const access use = rounds_left == 0 ? access::read : access::write;
      action(offset,
             std::span{shared.reach(static_cast<int>(index), shared.area(rounds_left), bytes, use),
                       bytes});
    };
    for (std::size_t turn = 0; turn < ranks; ++turn) {
      at_turn(turn, ranks - turn, [&](std::size_t offset, std::span<std::byte> sum) {
        if (turn == 0) return pack(in, offset, sum);
        std::byte* const spare = shared.private_memory(piece);
        if (!in.is_host_run()) pack(in, offset, {spare, sum.size()});
        combine(sum.data(), in.is_host_run() ? in.first() + offset : spare, sum.data(),
                sum.size() / element);
      });
      co_await shared.end_round();
    }
    for (std::size_t turn = ranks; turn-- != 0;) {
      at_turn(turn, 0, [&](std::size_t offset, auto sum) { unpack(sum, out, offset); });
    }
  }
}

/// An allgather in a flat hierarchy. Each block is written once, and not once for each reader.
coroutine allgather_flat(algorithm_comm& comm, shared_rounds& shared, shared_call call, buffer mine,
                         const blocks& all) {
  constexpr std::size_t longest_piece = 64 << 10;
  const bool in_headers = mine.size <= payload_bytes;
  for (std::size_t offset = 0; offset < mine.size; offset += longest_piece) {
    const std::size_t length = std::min(longest_piece, mine.size - offset);
    std::byte* const place = in_headers ? shared.next_payload() : shared.room(0, length).data();
    pack(mine, offset, {place, length});
    if (!in_headers) demote(place, length);
    const bool goes_on = co_await end_round_at(offset, comm, shared, call);
    if (!goes_on) co_return;
    for (int distance = 1; distance < comm.size; ++distance) {
      const int from = comm.ahead(distance);
      unpack(in_headers ? std::span{shared.payload_of(from), length}
                        : shared.published(from, 0, length),
             all[from], offset);
    }
  }
  comm.copy(mine, all[comm.rank]);
}

/// Short blocks lie `stride` apart in the sender's area, or in its header if `stride` is 0.
coroutine alltoall_in_one_round(algorithm_comm& comm, shared_rounds& shared, shared_call call,
                                std::size_t stride, const blocks& out, const blocks& in) {
  const std::size_t bytes = call.bytes;
  const std::span<std::byte> room =
      stride == 0 ? std::span{shared.next_payload(), 0} : shared.room(0, stride * (comm.size - 1));
  const std::size_t step = stride == 0 ? bytes : stride;
  for (int distance = 1; distance < comm.size; ++distance) {
    pack(out[comm.ahead(distance)], 0, {room.data() + (distance - 1) * step, bytes});
  }
  demote(room.data(), room.size());
  return after(shared.agree(comm, call, true), [&comm, &shared, &out, &in, bytes, stride, step] {
    for (int distance = 1; distance < comm.size; ++distance) {
      const int from = comm.ahead(-distance);
      const std::size_t offset = (distance - 1) * step;
      unpack(stride == 0 ? std::span{shared.payload_of(from) + offset, bytes}
                         : shared.published(from, offset, bytes),
             in[from], 0);
    }
    comm.copy(out[comm.rank], in[comm.rank]);
  });
}

/// Each pair of ranks has two cells, which carry a piece of their blocks in a round. They swap them
/// after each, so that a rank writes the cache lines that it has just read, and need not take them
/// from the other core.
coroutine alltoall_by_cells(algorithm_comm& comm, shared_rounds& shared, shared_call call,
                            const blocks& out, const blocks& in) {
  const std::size_t cell_bytes = area_bytes / comm.size / 64 * 64;
  const auto cell = [&](int from, int to, std::size_t bytes) {
    const access use = from == comm.rank ? access::write : access::read;
    if (shared.cells_swapped) std::swap(from, to);
    return std::span{shared.reach(from, shared_rounds::cells_offset + to * cell_bytes, bytes, use),
                     bytes};
  };
  // Another rank's areas belong to this communicator only once that rank is in the call.
  const bool agrees_first = shared.cells_swapped;
  if (agrees_first) {
    const bool agreed = co_await shared.agree(comm, call, true);
    if (!agreed) co_return;
  }
  for (std::size_t offset = 0; offset < call.bytes; offset += cell_bytes) {
    const std::size_t length = std::min(cell_bytes, call.bytes - offset);
    for (int distance = 1; distance < comm.size; ++distance) {
      const std::span<std::byte> place = cell(comm.rank, comm.ahead(distance), length);
      pack(out[comm.ahead(distance)], offset, place);
      demote(place.data(), length);
    }
    const bool goes_on = co_await end_round_at(agrees_first ? 1 : offset, comm, shared, call);
    if (!goes_on) co_return;
    for (int distance = 1; distance < comm.size; ++distance) {
      unpack(cell(comm.ahead(-distance), comm.rank, length), in[comm.ahead(-distance)], offset);
    }
    shared.cells_swapped = !shared.cells_swapped;
  }
  comm.copy(out[comm.rank], in[comm.rank]);
}

/// Each block goes with its size, in one round. If any is too long for that, all use messages.
coroutine alltoall_varying(algorithm_comm& comm, shared_rounds& shared, const blocks& out,
                           const blocks& in) {
  constexpr std::size_t head = 16;
  const std::size_t stride = area_bytes / comm.size / 64 * 64;
  bool is_possible = shared.take_areas();
  for (int other = 0; other < comm.size; ++other) {
    is_possible &=
        on_host(out[other], in[other]) && (other == comm.rank || head + out[other].size <= stride);
  }
  for (int distance = 1; is_possible && distance < comm.size; ++distance) {
    const buffer block = out[comm.ahead(distance)];
    const std::span<std::byte> room = shared.room((distance - 1) * stride, head + block.size);
    std::memcpy(room.data(), &block.size, sizeof block.size);
    pack(block, 0, room.subspan(head));
  }
  const shared_call call{shared_call::alltoallv};
  const bool agreed = co_await shared.agree(comm, call, is_possible);
  if (!agreed) co_return;
  for (int distance = 1; distance < comm.size; ++distance) {
    const int from = comm.ahead(-distance);
    const buffer block = in[from];
    const auto arrived =
        shared.published(from, (distance - 1) * stride, std::min(head + block.size, stride));
    std::size_t sent = 0;
    std::memcpy(&sent, arrived.data(), sizeof sent);
    if (sent != block.size) comm.note_mismatch(from, sent, block.size);
    if (sent <= block.size) unpack(arrived.subspan(head, sent), block, 0);
  }
  comm.copy(out[comm.rank], in[comm.rank]);
}

}  // namespace

[[gnu::flatten]] coroutine barrier_shared(algorithm_comm& comm, shared_rounds& shared) {
  return only_agree(comm, shared, {shared_call::barrier}, true);
}

coroutine broadcast_shared(algorithm_comm& comm, shared_rounds& shared, const buffer& data,
                           int root) {
  const shared_call call{shared_call::broadcast, root_in_call(shared, root), data.size};
  if (data.size == 0) return only_agree(comm, shared, call, true);
  const bool in_one_round = call.root == 0 && suits_one_round(shared, data.size);
  const bool needs_areas = !in_one_round || data.size > payload_bytes;
  if (!on_host(data, data) || (needs_areas && !shared.take_areas())) {
    return only_agree(comm, shared, call, false);
  }
  if (!in_one_round) return broadcast_by_pieces(comm, shared, call, data, root);
  // Of all operands, this kernel keeps that of the first position.
  const kernel keep_left = kernel_for(predefined_reduction::replace, predefined::byte);
  return reduce_in_one_round(comm, shared, call, keep_left, data.size, data,
                             shared.rank == root ? buffer{} : data);
}

[[gnu::flatten]] coroutine reduce_shared(algorithm_comm& comm, shared_rounds& shared,
                                         const buffer& in, const buffer& out,
                                         predefined_reduction operation, int root) {
  constexpr std::size_t least_for_a_turn = 24 << 10;
  const shared_call call{static_cast<std::uint8_t>(operation), root_in_call(shared, root), in.size};
  if (in.size == 0) return only_agree(comm, shared, call, true);
  if (!on_host(in, out) || (in.size > payload_bytes && !shared.take_areas())) {
    return only_agree(comm, shared, call, false);
  }
  const kernel combine = kernel_for(operation, *in.type->element);
  const std::size_t element = in.type->element_size;
  if (suits_one_round(shared, in.size)) {
    return reduce_in_one_round(comm, shared, call, combine, in.size / element, in, out);
  }
  if (root != all_ranks || !shared.layout->is_flat() || 64 * element * comm.size > area_bytes) {
    return reduce_by_pieces(comm, shared, call, combine, in, out, root);
  }
  return shared.layout->oversubscribed && in.size / comm.size >= least_for_a_turn
             ? allreduce_by_ring(comm, shared, call, combine, in, out)
             : allreduce_in_chunks(comm, shared, call, combine, in, out);
}

coroutine reduce_scatter_shared(algorithm_comm& comm, shared_rounds& shared, const buffer& in,
                                const buffer& out, predefined_reduction operation,
                                std::size_t first) {
  const shared_call call{static_cast<std::uint8_t>(operation), shared_call::scattered, in.size};
  if (!on_host(in, out) || !shared.take_areas()) return only_agree(comm, shared, call, false);
  return reduce_by_pieces(comm, shared, call, kernel_for(operation, *in.type->element), in, out,
                          shared_call::scattered, first);
}

coroutine allgather_shared(algorithm_comm& comm, shared_rounds& shared, const buffer& mine,
                           const blocks& all) {
  const shared_call call{.what = shared_call::allgather, .bytes = mine.size};
  const bool is_flat = shared.layout->is_flat();
  const bool needs_areas = !is_flat || call.bytes > payload_bytes;
  const bool is_possible = on_host(mine, all[0]) && all[0].size == call.bytes &&
                           (shared.layout->oversubscribed || call.bytes <= largest_shared_block) &&
                           (!needs_areas || shared.take_areas());
  if (!is_possible || call.bytes == 0) return only_agree(comm, shared, call, is_possible);
  return is_flat ? allgather_flat(comm, shared, call, mine, all)
                 : allgather_by_pieces(comm, shared, call, mine, all);
}

coroutine alltoall_shared(algorithm_comm& comm, shared_rounds& shared, const blocks& out,
                          const blocks& in) {
  constexpr std::size_t least_for_cells = 2 << 10;
  if (!in.equal()) return alltoall_varying(comm, shared, out, in);
  const shared_call call{.what = shared_call::alltoall, .bytes = out[0].size};
  const bool in_headers = shared.layout->is_flat() && call.bytes * (comm.size - 1) <= payload_bytes;
  if (!on_host(out[0], in[0]) || in[0].size != call.bytes || call.bytes > largest_shared_block ||
      (!in_headers && !shared.take_areas())) {
    return only_agree(comm, shared, call, false);
  }
  // At most eight ranks read one cache line.
  const std::size_t stride = call.bytes <= 64 ? std::bit_ceil(std::max<std::size_t>(call.bytes, 8))
                                              : (call.bytes + 63) / 64 * 64;
  if (call.bytes >= least_for_cells || stride * comm.size > area_bytes) {
    return alltoall_by_cells(comm, shared, call, out, in);
  }
  return alltoall_in_one_round(comm, shared, call, in_headers ? 0 : stride, out, in);
}

}  // namespace mpixx::detail::collective
