// Copies an array of structs much as a hand-written loop would: several members in one pass.
//
// Each short member becomes one or more moves of 16, 8, 4, 2 or 1 bytes, of which the last may
// overlap the one before. There is a loop for every small number of moves of each width.
#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "mpixx/type/buffer.hpp"
#include "mpixx/type/copy_rows.hpp"

namespace mpixx::detail {
namespace {

constexpr std::int64_t widest_move = 16;
constexpr std::int64_t widest_short_member = 4 * widest_move;
/// A tile of structs stays in the first-level cache from its first pass to its last.
constexpr std::int64_t tile_bytes = 8192;

/// Offsets from the first member's place on each side.
struct move {
  std::int64_t to;
  std::int64_t from;
};

/// A pass makes up to two moves of each of three widths.
constexpr std::size_t most_of_a_width = 2;
using pass_moves = std::array<std::array<move, most_of_a_width>, 3>;
using pass_loop = void (*)(const pass_moves& moves, strided_copy tile) noexcept;

template <std::size_t Width, std::size_t Count>
void make_moves(const std::array<move, most_of_a_width>& moves, const strided_copy& row) noexcept {
  if constexpr (Width != 0 && Count != 0) {
    make_moves<Width, Count - 1>(moves, row);
    std::memcpy(displaced(row.to, moves[Count - 1].to), displaced(row.from, moves[Count - 1].from),
                Width);
  }
}

/// The digits of `Counts`, in base 3, say how many moves have `Widest` bytes, half and a quarter.
template <std::size_t Widest, std::size_t Counts>
[[gnu::flatten]] void run_pass(const pass_moves& given, strided_copy tile) noexcept {
  const pass_moves moves = given;  // The bytes that are written cannot alias a local copy.
  for (; tile.count != 0; --tile.count) {
    make_moves<Widest, Counts / 9>(moves[0], tile);
    make_moves<Widest / 2, Counts / 3 % 3>(moves[1], tile);
    make_moves<Widest / 4, Counts % 3>(moves[2], tile);
    tile.to = displaced(tile.to, tile.to_stride);
    tile.from = displaced(tile.from, tile.from_stride);
  }
}

template <std::size_t Widest>
constexpr auto pass_loops = []<std::size_t... Counts>(std::index_sequence<Counts...>) {
  return std::array<pass_loop, sizeof...(Counts)>{run_pass<Widest, Counts>...};
}(std::make_index_sequence<27>{});

/// The passes for three neighbouring widths, each filled before the next is begun.
template <std::size_t Widest>
class pass_list {
 public:
  void add(std::size_t width, move added) noexcept {
    const auto kind = static_cast<std::size_t>(std::countr_zero(Widest) - std::countr_zero(width));
    const std::size_t index = added_[kind]++;
    passes_[index / most_of_a_width][kind][index % most_of_a_width] = added;
  }

  void run(const strided_copy& tile) const noexcept {
    for (std::size_t done = 0; done < std::ranges::max(added_); done += most_of_a_width) {
      std::size_t counts = 0;
      for (const std::size_t added : added_) {
        counts = counts * 3 + std::min(most_of_a_width, added - std::min(added, done));
      }
      pass_loops<Widest>[counts](passes_[done / most_of_a_width], tile);
    }
  }

 private:
  std::array<std::size_t, 3> added_{};
  std::array<pass_moves, most_columns * 4 / most_of_a_width> passes_;
};

strided_copy rows_of(strided_copy column, std::int64_t first, std::int64_t count) noexcept {
  column.to = displaced(column.to, first * column.to_stride);
  column.from = displaced(column.from, first * column.from_stride);
  column.count = std::min(count, column.count - first);
  return column;
}

std::int64_t distance(const std::byte* from, const std::byte* to) noexcept {
  return static_cast<std::int64_t>(reinterpret_cast<std::uintptr_t>(to) -
                                   reinterpret_cast<std::uintptr_t>(from));
}

}  // namespace

void copy_columns(std::span<const strided_copy> columns) noexcept {
  const strided_copy& first = columns.front();
  pass_list<widest_move> wide;
  pass_list<2> narrow;
  for (const strided_copy& column : columns) {
    if (column.width > widest_short_member) continue;
    const auto width =
        std::bit_floor(static_cast<std::size_t>(std::min(column.width, widest_move)));
    const std::int64_t last = column.width - static_cast<std::int64_t>(width);
    for (std::int64_t done = 0; done < column.width; done += static_cast<std::int64_t>(width)) {
      const move next{.to = distance(first.to, column.to) + std::min(done, last),
                      .from = distance(first.from, column.from) + std::min(done, last)};
      width > 2 ? wide.add(width, next) : narrow.add(width, next);
    }
  }
  const auto spacing = [](std::int64_t stride) {
    return std::abs(std::clamp(stride, -tile_bytes, tile_bytes));
  };
  const std::int64_t tile = std::max<std::int64_t>(
      8,
      tile_bytes / std::max({spacing(first.to_stride), spacing(first.from_stride), widest_move}));
  for (std::int64_t done = 0; done < first.count; done += tile) {
    wide.run(rows_of(first, done, tile));
    narrow.run(rows_of(first, done, tile));
    for (const strided_copy& column : columns) {
      if (column.width <= widest_short_member) continue;
      const strided_copy part = rows_of(column, done, tile);
      copy_rows(part.to, part.to_stride, part.from, part.from_stride, part.width, part.count);
    }
  }
}

}  // namespace mpixx::detail
