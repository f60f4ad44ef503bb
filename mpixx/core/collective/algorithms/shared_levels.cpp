// Broadcast, reduce, allreduce and allgather of long data on a host of any shape.
#include "mpixx/core/collective/algorithms/shared_levels.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <span>
#include <vector>

namespace mpixx::detail::collective {
namespace {

/// A range of a chunk's bytes. Each byte has the same offset in every area.
struct extent {
  std::size_t first;
  std::size_t end;

  [[nodiscard]] std::size_t size() const noexcept { return end - first; }
};

/// A chunk as the ranks of one domain hold it.
struct holding {
  domain holders;
  std::size_t piece;
};

using bytes = std::span<const std::byte>;

/// One rank's part in moving chunks through the tiers of its host.
class chunk_mover {
 public:
  /// Pieces are multiples of `grain`.
  chunk_mover(shared_rounds& shared, std::size_t grain)
      : shared_{shared},
        layout_{*shared.layout},
        tiers_{layout_.tiers_around(shared.rank)},
        position_{layout_.position_of[shared.rank]},
        grain_{grain} {}

  /// Reduces the chunks that all ranks have published, until the result is held as `total` says.
  coroutine reduce(kernel combine, std::size_t element, holding total) {
    for (std::size_t level = 1; level < tiers_.size(); ++level) {
      const domain whole = layout_.domain_at(tiers_[level], position_);
      const holding result = level + 1 == tiers_.size() ? total : held_by(whole);
      const extent own = own_piece(result);
      std::byte* const sum = shared_.room(own.first, own.size()).data();
      for (int next = whole.first; next < whole.end;) {
        const bool is_first = next == whole.first;
        const holding part = held_by(layout_.domain_at(tiers_[level - 1], next));
        read(part, own, [&](std::size_t offset, bytes data) {
          std::byte* const place = sum + (offset - own.first);
          is_first ? copy_run(place, data.data(), data.size())
                   : combine(place, data.data(), place, data.size() / element);
        });
        next = part.holders.end;
      }
      co_await shared_.end_round();
    }
  }

  /// Copies the chunk down to the lowest domains, and gives all of it to `take(offset, data)`.
  template <class Take>
  coroutine spread(holding source, Take take) {
    for (std::size_t level = tiers_.size() - 2; level != 0; --level) {
      const holding copied = held_at(level);
      read(source, own_piece(copied), [&](std::size_t offset, bytes data) {
        std::memcpy(shared_.room(offset, data.size()).data(), data.data(), data.size());
      });
      co_await shared_.end_round();
      source = copied;
    }
    read(source, {0, length}, take);
  }

  template <class Action>
  void read(const holding& source, extent wanted, Action action) {
    for (std::size_t offset = wanted.first; offset < wanted.end;) {
      const std::size_t index = offset / source.piece;
      const std::size_t end = std::min((index + 1) * source.piece, wanted.end);
      const int holder = layout_.rank_at(source.holders.first + static_cast<int>(index));
      action(offset, shared_.published(holder, offset, end - offset));
      offset = end;
    }
  }

  [[nodiscard]] holding held_by(domain holders) const noexcept {
    return {holders, ((length - 1) / (holders.size() * grain_) + 1) * grain_};
  }
  /// Who gets the result of a reduction. The part of the host that has the root takes the last
  /// step alone, so that nothing has to come back to it.
  [[nodiscard]] holding held_for(int root) const noexcept {
    if (root < 0 || tiers_.size() == 2) return held_at(tiers_.size() - 1);
    return held_by(layout_.domain_at(tiers_[tiers_.size() - 2], layout_.position_of[root]));
  }

  std::size_t length = 0;  ///< The length of the present chunk, which is not 0.

 private:
  [[nodiscard]] holding held_at(std::size_t level) const noexcept {
    return held_by(layout_.domain_at(tiers_[level], position_));
  }
  [[nodiscard]] extent own_piece(const holding& chunk) const noexcept {
    if (!chunk.holders.contains(position_)) return {length, length};
    const std::size_t first = std::min((position_ - chunk.holders.first) * chunk.piece, length);
    return {first, std::min(first + chunk.piece, length)};
  }

  shared_rounds& shared_;
  const hierarchy& layout_;
  std::vector<std::size_t> tiers_;
  int position_;
  std::size_t grain_;
};

constexpr std::size_t line = 64;

}  // namespace

coroutine broadcast_by_pieces(algorithm_comm& comm, shared_rounds& shared, shared_call call,
                              buffer data, int root) {
  // The root copies one chunk while the others copy the one before.
  constexpr std::size_t chunk = 64 << 10;
  chunk_mover mover{shared, line};
  const int source = shared.layout->position_of[root];
  for (std::size_t start = 0; start < data.size; start += chunk) {
    mover.length = std::min(chunk, data.size - start);
    if (shared.rank == root) pack(data, start, shared.room(0, mover.length));
    const bool goes_on = co_await end_round_at(start, comm, shared, call);
    if (!goes_on) co_return;
    const auto take = [&](std::size_t offset, bytes piece) {
      if (shared.rank != root) unpack(piece, data, start + offset);
    };
    co_await mover.spread(mover.held_by({source, source + 1}), take);
  }
}

coroutine reduce_by_pieces(algorithm_comm& comm, shared_rounds& shared, shared_call call,
                           kernel combine, buffer in, buffer out, int root, std::size_t first) {
  const std::size_t element = in.type->element_size;
  const std::size_t grain = std::lcm(line, element);
  const std::size_t chunk = shared_rounds::area_bytes / grain * grain;
  chunk_mover mover{shared, grain};
  for (std::size_t start = 0; start < in.size; start += chunk) {
    mover.length = std::min(chunk, in.size - start);
    pack(in, start, shared.room(0, mover.length));
    const bool goes_on = co_await end_round_at(start, comm, shared, call);
    if (!goes_on) co_return;
    const holding total = mover.held_for(root);
    co_await mover.reduce(combine, element, total);
    const auto take = [&](std::size_t offset, bytes piece) {
      unpack(piece, out, start + offset - first);
    };
    const auto in_chunk = [&](std::size_t offset) {
      return std::clamp(offset, start, start + mover.length) - start;
    };
    if (root == all_ranks) {
      co_await mover.spread(total, take);
    } else {
      mover.read(total, {in_chunk(first), in_chunk(first + out.size)}, take);
    }
  }
}

/// A chunk has a piece of each rank's block, in the order of their positions.
coroutine allgather_by_pieces(algorithm_comm& comm, shared_rounds& shared, shared_call call,
                              buffer mine, const blocks& all) {
  const hierarchy& layout = *shared.layout;
  const std::size_t longest = shared_rounds::area_bytes / comm.size / line * line;
  chunk_mover mover{shared, line};
  for (std::size_t start = 0; start < mine.size; start += longest) {
    const std::size_t piece = std::min(longest, mine.size - start);
    mover.length = piece * comm.size;
    pack(mine, start, shared.room(layout.position_of[comm.rank] * piece, piece));
    const bool goes_on = co_await end_round_at(start, comm, shared, call);
    if (!goes_on) co_return;
    const auto take = [&](std::size_t offset, bytes data) {
      while (!data.empty()) {
        const std::size_t length = std::min(piece - offset % piece, data.size());
        const int from = layout.rank_at(static_cast<int>(offset / piece));
        unpack(data.first(length), all[from], start + offset % piece);
        offset += length;
        data = data.subspan(length);
      }
    };
    co_await mover.spread({{0, comm.size}, piece}, take);
  }
}

}  // namespace mpixx::detail::collective
