// Trays: payload buffers whose ownership passes to the receiver with their packet.
//
// A ring's writer has to take every line from the reader's cache before it can fill it. Whoever has
// just read a tray has its lines already, so where data goes both ways, it crosses between the
// cores half as often. Trays never go back empty: a process that has none uses the ring.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "mpixx/core/shm/sizes.hpp"

namespace mpixx::detail {

/// A tray's number within its pair of processes, counted from 1.
enum class tray : std::uint8_t { none };

/// The trays that one end of a pair holds.
class tray_stack {
 public:
  static constexpr std::size_t most_of_an_end = 16;

  tray_stack() = default;
  /// Each of the ends 0 and 1 starts with `count` of the trays that lie at `all`.
  tray_stack(std::byte* all, std::size_t count, std::size_t end) noexcept : all_{all} {
    for (std::size_t each = 1; each <= count; ++each) put(static_cast<tray>(end * count + each));
  }

  /// Gives the tray that came last, whose lines are the likeliest to be here still.
  [[nodiscard]] tray top() const noexcept { return held_[count_]; }
  tray take() noexcept { return held_[count_--]; }
  void put(tray read) noexcept { held_[++count_] = read; }

  [[nodiscard]] std::byte* room_in(tray held) const noexcept {
    return all_ + (static_cast<std::size_t>(held) - 1) * largest_local_fragment;
  }

 private:
  std::byte* all_ = nullptr;
  std::array<tray, 2 * most_of_an_end + 1> held_{};  ///< Index 0 always holds `tray::none`.
  std::uint8_t count_ = 0;
};

}  // namespace mpixx::detail
