// Barrier, allreduce, allgather and all-to-all through a communicator's shared buffer.
#include "mpixx/core/collective/shared_buffer_algorithms.hpp"

#include <algorithm>
#include <cstring>
#include <span>

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/base/system/spin.hpp"
#include "mpixx/core/collective/algorithm_comm.hpp"
#include "mpixx/core/collective/shared_buffer.hpp"
#include "mpixx/core/datatype/predefined_facts.hpp"

namespace mpixx::detail::collective {
namespace {

/// A larger block is faster as a message, which is copied once, by both ends if cores are free.
constexpr std::size_t largest_shared_block = 128 << 10;

/// Identifies a call in a header. An allreduce uses the value of its operation, which is below 100.
enum call : std::uint16_t { in_barrier = 100, in_allgather, in_alltoall };

std::string name_of_call(std::uint16_t which) {
  if (which == in_barrier) return "a barrier";
  if (which == in_allgather) return "an allgather";
  if (which == in_alltoall) return "an all-to-all";
  return text("an allreduce with {}", name_of(static_cast<predefined_reduction>(which)));
}

/// Ends a call's first round, checks that all ranks are in the same call, and returns whether all
/// of them can use the shared buffer.
bool agree_on_call(shared_buffer& shared, std::uint16_t which, std::size_t bytes,
                   bool needs_messages) {
  shared_buffer::header& mine = shared.header_of(shared.rank, 1);
  mine.call = which;
  mine.needs_messages = needs_messages;
  mine.bytes = bytes;
  shared.end_round();
  for (int rank = 0; rank < shared.size; ++rank) {
    if (rank == shared.rank) continue;
    const shared_buffer::header& theirs = shared.header_of(rank);
    if (theirs.call != which) [[unlikely]] {
      fail(errc::not_same,
           "ranks disagree on a collective: rank {} is in {}, and rank {} in {}\n"
           "  all ranks must make the same collective calls, in the same order",
           shared.rank, name_of_call(which), rank, name_of_call(theirs.call));
    }
    if (theirs.bytes != bytes) [[unlikely]] {
      fail_sizes_differ(rank, theirs.bytes, bytes);
    }
    needs_messages |= theirs.needs_messages;
  }
  return !needs_messages;
}

/// Ends the round of the piece at `offset`. The first piece's round also checks the call.
bool end_round_at(std::size_t offset, shared_buffer& shared, std::uint16_t which,
                  std::size_t bytes) {
  if (offset == 0) return agree_on_call(shared, which, bytes, false);
  shared.end_round();
  return true;
}

/// Reduces `operand(0)` to `operand(size - 1)` into `result`, which must be none of them.
template <class Operand>
void reduce_all(int size, kernel combine, Operand operand, std::byte* result, std::size_t count) {
  combine(operand(0), operand(1), result, count);
  for (int rank = 2; rank < size; ++rank) combine(result, operand(rank), result, count);
}

/// Where a rank publishes `bytes` bytes for all others. `ahead` is as for `shared_buffer::area_of`.
std::byte* published_by(const shared_buffer& shared, int rank, std::size_t bytes,
                        unsigned ahead = 0) {
  auto& small = shared.header_of(rank, ahead).payload;
  return bytes <= small.size() ? small.data() : shared.area_of(rank, ahead);
}

void publish(const shared_buffer& shared, const buffer& data, std::size_t offset,
             std::size_t bytes) {
  std::byte* const place = published_by(shared, shared.rank, bytes, 1);
  pack(data, offset, {place, bytes});
  if (bytes > sizeof(shared_buffer::header::payload)) demote(place, bytes);
}

/// Every rank reduces all the data.
bool allreduce_whole(shared_buffer& shared, std::uint16_t which, kernel combine, const buffer& in,
                     const buffer& out) {
  publish(shared, in, 0, in.size);
  // Data that others have read may have moved to their caches, so this rank reads a private copy.
  pack(in, 0, {shared.private_area(), in.size});
  if (!agree_on_call(shared, which, in.size, false)) return false;
  const auto operand = [&](int rank) {
    return rank == shared.rank ? shared.private_area() : published_by(shared, rank, in.size);
  };
  std::byte* const result = out.is_host_run() ? out.first() : shared.private_area() + in.size;
  reduce_all(shared.size, combine, operand, result, in.size / in.type->element_size);
  if (!out.is_host_run()) unpack({result, out.size}, out, 0);
  return true;
}

/// The data goes through in chunks that stay in the caches, and each rank reduces one piece of each
/// chunk. In a round, a rank publishes the others' pieces of one chunk, and its result for the
/// previous chunk. A rank with a core of its own writes that result over the pieces that it
/// reduced: it has just read those cache lines, and so need not take them from another core.
bool allreduce_in_chunks(shared_buffer& shared, std::uint16_t which, kernel combine,
                         const buffer& in, const buffer& out, bool oversubscribed) {
  const std::size_t ranks = shared.size;
  const std::size_t element = in.type->element_size;
  const std::size_t grain = 64 * element;
  const std::size_t piece =
      std::min(shared_buffer::area_bytes / ranks / grain, (in.size - 1) / (ranks * grain) + 1) *
      grain;
  const std::size_t chunk = piece * ranks;
  const auto for_pieces = [&](std::size_t start, auto action) {
    for (std::size_t rank = 0; rank < ranks && start + rank * piece < in.size; ++rank) {
      const std::size_t offset = start + rank * piece;
      action(static_cast<int>(rank), offset, std::min(piece, in.size - offset));
    }
  };
  const auto publish_inputs = [&](int rank, std::size_t offset, std::size_t bytes) {
    if (rank != shared.rank)
      pack(in, offset, {shared.area_of(shared.rank, 1) + rank * piece, bytes});
  };
  const auto reduce_own = [&](int rank, std::size_t offset, std::size_t bytes) {
    if (rank != shared.rank) return;
    if (!in.is_host_run()) pack(in, offset, {shared.private_area(), bytes});
    const std::byte* const own = in.is_host_run() ? in.first() + offset : shared.private_area();
    const auto operand = [&](int from) {
      return from == rank ? own : shared.area_of(from) + rank * piece;
    };
    // A kernel's stores would fetch each line from its last reader, which a copy need not do.
    const bool direct = out.is_host_run() && out.first() + offset != own;
    std::byte* const result = direct ? out.first() + offset : shared.private_area() + piece;
    reduce_all(shared.size, combine, operand, result, bytes / element);
    if (oversubscribed) std::memcpy(shared.area_of(rank, 1) + rank * piece, result, bytes);
    for (int to = 0; !oversubscribed && to < shared.size; ++to) {
      if (to != rank) std::memcpy(shared.area_of(to) + rank * piece, result, bytes);
    }
    if (!direct) unpack({result, bytes}, out, offset);
  };
  const auto take_result = [&](int rank, std::size_t offset, std::size_t bytes) {
    const std::byte* const area =
        oversubscribed ? shared.area_of(rank) : shared.area_of(shared.rank, 1);
    if (rank != shared.rank) unpack({area + rank * piece, bytes}, out, offset);
  };
  for_pieces(0, publish_inputs);
  if (!agree_on_call(shared, which, in.size, false)) return false;
  for (std::size_t start = 0; start < in.size; start += chunk) {
    for_pieces(start, reduce_own);
    for_pieces(start + chunk, publish_inputs);
    shared.end_round();
    for_pieces(start, take_result);
  }
  return true;
}

/// Each rank's area holds one piece of the running result, and in each round every rank adds its
/// input to a different piece. That copies least, but takes a round for each rank.
bool allreduce_by_ring(shared_buffer& shared, std::uint16_t which, kernel combine, const buffer& in,
                       const buffer& out) {
  constexpr std::size_t longest_piece = 128 << 10;
  const std::size_t ranks = shared.size;
  const std::size_t element = in.type->element_size;
  const std::size_t grain = 64 * element;
  const std::size_t piece =
      std::min(longest_piece / grain, (in.size - 1) / (ranks * grain) + 1) * grain;
  if (!agree_on_call(shared, which, in.size, false)) return false;
  for (std::size_t start = 0; start < in.size; start += piece * ranks) {
    if (start != 0) shared.end_round();
    // The areas are those of the last round, which may be read until the next.
    const auto at_turn = [&](std::size_t turn, std::size_t rounds_left, auto action) {
      const std::size_t index = (shared.rank + turn) % ranks;
      const std::size_t offset = std::min(start + index * piece, in.size);
      action(offset, std::span{shared.area_of(static_cast<int>(index), rounds_left % 2),
                               std::min(piece, in.size - offset)});
    };
    for (std::size_t turn = 0; turn < ranks; ++turn) {
      at_turn(turn, ranks - turn, [&](std::size_t offset, std::span<std::byte> sum) {
        if (turn == 0) return pack(in, offset, sum);
        if (!in.is_host_run()) pack(in, offset, {shared.private_area(), sum.size()});
        combine(sum.data(), in.is_host_run() ? in.first() + offset : shared.private_area(),
                sum.data(), sum.size() / element);
      });
      shared.end_round();
    }
    for (std::size_t turn = ranks; turn-- != 0;) {
      at_turn(turn, 0, [&](std::size_t offset, auto sum) { unpack(sum, out, offset); });
    }
  }
  return true;
}

bool on_host(const buffer& one, const buffer& other) noexcept {
  return one.kind == memory_kind::host && other.kind == memory_kind::host;
}

bool run_allreduce(shared_buffer& shared, const allreduce& what, bool oversubscribed) {
  const std::size_t most_read_twice = oversubscribed ? 8 << 10 : 2 << 10;
  constexpr std::size_t least_for_a_turn = 24 << 10;
  const predefined_reduction operation = *what.operation.as_predefined();
  const auto which = static_cast<std::uint16_t>(operation);
  const buffer& in = what.in_place ? what.receive : what.send;
  if (in.size == 0) return agree_on_call(shared, which, 0, false);
  if (!on_host(in, what.receive)) return agree_on_call(shared, which, in.size, true);
  const kernel combine = kernel_for(operation, *in.type->element);
  if (oversubscribed && in.size / shared.size >= least_for_a_turn) {
    return allreduce_by_ring(shared, which, combine, in, what.receive);
  }
  return in.size * (shared.size - 1) <= most_read_twice
             ? allreduce_whole(shared, which, combine, in, what.receive)
             : allreduce_in_chunks(shared, which, combine, in, what.receive, oversubscribed);
}

/// Each block is written once, and not once for each reader.
bool run_allgather(shared_buffer& shared, const allgather& what, bool oversubscribed) {
  constexpr std::size_t longest_piece = 64 << 10;
  const buffer own_place = what.receive[shared.rank];
  const buffer& mine = what.in_place ? own_place : what.send;
  const std::size_t bytes = own_place.size;
  if (!on_host(mine, own_place) || mine.size != bytes ||
      (!oversubscribed && bytes > largest_shared_block)) {
    return agree_on_call(shared, in_allgather, bytes, true);
  }
  std::size_t offset = 0;
  do {
    const std::size_t length = std::min(longest_piece, bytes - offset);
    publish(shared, mine, offset, length);
    if (!end_round_at(offset, shared, in_allgather, bytes)) return false;
    for (int rank = 0; rank < shared.size; ++rank) {
      if (rank == shared.rank) continue;
      unpack({published_by(shared, rank, length), length}, what.receive[rank], offset);
    }
  } while ((offset += longest_piece) < bytes);
  if (!what.in_place) copy(mine, own_place, bytes);
  return true;
}

/// The blocks go through the cells, a piece of each in a round.
bool alltoall_by_cells(shared_buffer& shared, const alltoall& what, std::size_t bytes) {
  const blocks& out = what.in_place ? what.receive : what.send;
  const std::size_t piece = std::min(shared.cell_bytes(), bytes);
  const bool in_headers = bytes * (shared.size - 1) <= sizeof(shared_buffer::header::payload);
  const auto place = [&](int from, int to, unsigned ahead) {
    return in_headers
               ? shared.header_of(from, ahead).payload.data() + (to - (to > from ? 1 : 0)) * bytes
               : shared.cell(from, to);
  };
  std::size_t offset = 0;
  do {
    const std::size_t length = std::min(piece, bytes - offset);
    for (int rank = 0; rank < shared.size; ++rank) {
      if (rank == shared.rank) continue;
      pack(out[rank], offset, {place(shared.rank, rank, 1), length});
      if (!in_headers) demote(shared.cell(shared.rank, rank), length);
    }
    if (!end_round_at(offset, shared, in_alltoall, bytes)) return false;
    for (int rank = 0; rank < shared.size; ++rank) {
      if (rank == shared.rank) continue;
      unpack({place(rank, shared.rank, 0), length}, what.receive[rank], offset);
    }
    if (!in_headers) shared.swap_cells();
  } while ((offset += piece) < bytes);
  return true;
}

bool run_alltoall(shared_buffer& shared, const alltoall& what) {
  const blocks& out = what.in_place ? what.receive : what.send;
  const std::size_t bytes = what.receive[0].size;
  const bool is_possible = on_host(out[0], what.receive[0]) && out[0].size == bytes;
  if (!is_possible || bytes > largest_shared_block) {
    return agree_on_call(shared, in_alltoall, bytes, true);
  }
  if (!alltoall_by_cells(shared, what, bytes)) return false;
  if (!what.in_place) copy(out[shared.rank], what.receive[shared.rank], bytes);
  return true;
}

}  // namespace

shared_buffer_use use_of_shared_buffer(const description& what, int ranks) noexcept {
  if (std::holds_alternative<barrier>(what)) return shared_buffer_use::if_frequent;
  if (const auto* const reducing = std::get_if<allreduce>(&what)) {
    if (!reducing->operation.as_predefined()) return shared_buffer_use::none;
    const auto element = reducing->receive.type->element;
    const bool exact = element && !facts_of(*element).is_pair() &&
                       facts_of(*element).format <= number_format::unsigned_integer;
    return exact ? shared_buffer_use::if_frequent : shared_buffer_use::always;
  }
  if (const auto* const gathering = std::get_if<allgather>(&what)) {
    return gathering->receive.equal() && ranks > 2 ? shared_buffer_use::if_frequent
                                                   : shared_buffer_use::none;
  }
  const auto* const exchanging = std::get_if<alltoall>(&what);
  return exchanging != nullptr && exchanging->receive.equal() ? shared_buffer_use::if_frequent
                                                              : shared_buffer_use::none;
}

bool run_through(shared_buffer& shared, const description& what, bool oversubscribed) {
  if (const auto* const reducing = std::get_if<allreduce>(&what)) {
    return run_allreduce(shared, *reducing, oversubscribed);
  }
  if (const auto* const exchanging = std::get_if<alltoall>(&what)) {
    return run_alltoall(shared, *exchanging);
  }
  if (const auto* const gathering = std::get_if<allgather>(&what)) {
    return run_allgather(shared, *gathering, oversubscribed);
  }
  return agree_on_call(shared, in_barrier, 0, false);
}

}  // namespace mpixx::detail::collective
