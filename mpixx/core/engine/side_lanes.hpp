// Side lanes, which let threads send and receive on different communicators with no lock in common.
//
// A side lane has rings, matching tables and a lock of its own. The main lane polls it too, and
// does all the sleeping, helping and running of tasks. So a thread that has waited on a side lane
// for long routes it through the main lane, and waits there. While a lane is routed, the main
// lane's lock guards it in place of its own. Whatever needs more than matching routes it for good.
//
// A thread may take a side lane's lock while it holds the main one, and never the other way round.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "mpixx/core/base/instruments.hpp"

namespace mpixx::detail {

class lane;
struct backoff;

/// The main lane's list of side lanes. The main lane is held, unless a member says otherwise.
class side_lanes {
 public:
  /// Makes them all, after `main.allow_threads()`. The lane is not held.
  void open(lane& main);
  /// Routes every side lane through the main one for good, later ones too. The lane is not held.
  static void route_all_through_main_lane();
  /// Does so while the main lane is held.
  void route_all_for_good() noexcept;

  [[nodiscard]] std::span<const std::unique_ptr<lane>> all() const noexcept { return lanes_; }
  /// `number` counts from 1. The lane need not be held.
  [[nodiscard]] lane& operator[](std::size_t number) const noexcept { return *lanes_[number - 1]; }
  /// The receives that are posted on side lanes. The lane need not be held.
  [[nodiscard]] std::size_t count_posted() const noexcept;

  /// These two bracket a wait that concerns several lanes.
  void begin_routing_all() noexcept;
  void end_routing_all() noexcept;

  /// Moves the packets of the side lanes that are due, or of all, and says whether any moved.
  bool exchange(bool on_all) noexcept;
  [[nodiscard]] bool have_backlog() const noexcept { return with_backlog_ != 0; }
  void note_backlog(std::uint32_t bit) noexcept { with_backlog_ |= bit; }
  void forget_backlog() noexcept { with_backlog_ = 0; }

  /// `exchange` has met a thread of the program on a side lane. The helper thread resets this.
  bool in_use = false;

 private:
  std::uint32_t with_backlog_ = 0;  ///< A bit for each lane.
  std::uint32_t polls_ = 0;
  std::vector<std::unique_ptr<lane>> lanes_;
  std::atomic<bool> opened_ = false;  ///< From then on `lanes_` does not change.
};

/// What only a side lane has. In the main lane it is empty.
class side_lane_state {
 public:
  explicit side_lane_state(lane& own) noexcept : own_{own} {}
  side_lane_state(lane& own, lane& main, std::size_t number) noexcept
      : main_{&main}, own_{own}, bit_{1U << number} {}

  /// Whether the lane is a side lane.
  [[nodiscard]] bool exists() const noexcept { return main_ != nullptr; }
  [[nodiscard]] lane& main_lane() const noexcept { return exists() ? *main_ : own_; }
  [[nodiscard]] bool is_routed() const noexcept {
    return routings_.load(std::memory_order_relaxed) != 0;
  }
  /// Routes the lane for good, as completions that run tasks need. No lane is held.
  void route_through_main_lane() noexcept {
    if (exists()) lock_main_and_route();
  }

  // The lane calls these four in place of what it does as a main lane.
  void lock() noexcept;
  void unlock() noexcept;
  void step(backoff& waited);
  void progress();

  /// Ends the routing that `step` began. The lane is held before and after.
  void end_routing() noexcept;
  /// Tells the main lane, which is held, that this lane has a backlog.
  void report_backlog() const noexcept;

 private:
  friend class side_lanes;

  void begin_routing() noexcept;
  void count_routing(int change) noexcept;
  void route_for_good() noexcept;
  void lock_main_and_route() noexcept;

  lane* const main_ = nullptr;
  lane& own_;
  std::uint32_t polls_ = 0;
  std::uint32_t tests_ = 0;
  // The main lane reads these three in every poll, so they are apart from what is often written.
  alignas(128) std::atomic<int> routings_ = 0;  ///< It changes with both locks held.
  std::atomic<const void*> last_user_ = nullptr;
  const std::uint32_t bit_ = 0;

 public:
  alignas(128) instrument_panel own_counts;
};

}  // namespace mpixx::detail
