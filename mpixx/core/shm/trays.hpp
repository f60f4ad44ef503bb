// Trays: payload buffers whose ownership passes to the receiver with their packet.
//
// A ring's writer has to take every line from the reader's cache before it can fill it. Whoever has
// just read a tray has its lines already, so where data goes both ways, it crosses between the
// cores half as often. Trays never go back empty: a process that has none uses the ring.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace mpixx::detail {

/// A tray as the process that holds it names it.
enum class tray : std::uint8_t { none };

/// The trays that one end of a pair holds. Each end starts with those that lie behind its ring.
class tray_stack {
 public:
  static constexpr std::size_t most_of_a_ring = 16;

  tray_stack() = default;
  tray_stack(std::byte* own, std::size_t count, std::size_t bytes_each) noexcept
      : bytes_each_{bytes_each}, starts_{own, nullptr} {
    for (std::size_t each = 0; each < count; ++each) put(static_cast<tray>(2 * each + 2));
  }
  void attach_others(std::byte* start) noexcept { starts_[1] = start; }

  /// Gives the tray that came last, whose lines are the likeliest to be here still.
  [[nodiscard]] tray top() const noexcept { return held_[count_]; }
  tray take() noexcept { return held_[count_--]; }
  void put(tray read) noexcept { held_[++count_] = read; }

  /// Gives this end's name for a tray that the other end has sent.
  static tray as_received(tray sent) noexcept {
    return static_cast<tray>(static_cast<unsigned>(sent) ^ 1);
  }
  [[nodiscard]] std::byte* room_in(tray held) const noexcept {
    const auto name = static_cast<std::size_t>(held);
    return starts_[name % 2] + (name / 2 - 1) * bytes_each_;
  }

 private:
  std::size_t bytes_each_ = 0;
  std::array<std::byte*, 2> starts_{};
  std::array<tray, 2 * most_of_a_ring + 1> held_{};  ///< Index 0 always holds `tray::none`.
  std::uint8_t count_ = 0;
};

}  // namespace mpixx::detail
