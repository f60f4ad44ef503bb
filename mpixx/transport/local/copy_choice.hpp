// Chooses, by measurement, whether a large message to one local process is copied once or twice.
//
// One copy, by process_vm_readv, wins if the data is already in the receiver's caches or the cores
// are distant. Two, through the ring, win if the sender has just written it. So transfers are
// timed, the way that has been faster for that size is used, and now and then the other is tried.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <chrono>
#include <cstddef>
#include <utility>

namespace mpixx::detail {

class copy_choice {
 public:
  [[nodiscard]] bool single_is_faster(std::size_t bytes) noexcept { return class_of(bytes).single; }

  /// Whether the next transfer that is timed should be copied once.
  bool next_is_single(std::size_t bytes) noexcept {
    const size_class& known = class_of(bytes);
    return known.single != (known.until_trial <= 0);
  }

  void record(std::size_t bytes, bool single, std::chrono::nanoseconds took) noexcept {
    size_class& known = class_of(bytes);
    const float sample = static_cast<float>(took.count()) / static_cast<float>(bytes);
    if (single == known.single) {
      // One late peer should not unseat the faster way, so its cost rises only step by step.
      known.cost = known.cost == 0 ? sample : std::min(sample, known.cost * 1.25F);
      --known.until_trial;
      const bool has_worsened = known.cost > 1.5F * known.other_cost && known.other_cost != 0;
      if (has_worsened) known.until_trial = 0;
      return;
    }
    known.other_cost = known.until_trial == 0 ? sample : std::min(sample, known.other_cost);
    if (--known.until_trial > -transfers_per_trial) return;
    const bool wins = known.other_cost < known.cost;
    if (wins) std::swap(known.cost, known.other_cost);
    known.single ^= wins;
    known.interval = wins ? shortest_interval : std::min(2 * known.interval, longest_interval);
    known.until_trial = known.interval;
  }

 private:
  /// The first transfers of a trial find the caches as the other way left them.
  static constexpr int transfers_per_trial = 3;
  static constexpr int shortest_interval = 32;
  static constexpr int longest_interval = 256;

  struct size_class {
    bool single = true;
    float cost = 0;  ///< Nanoseconds a byte, or 0 if not yet known.
    float other_cost = 0;
    int until_trial = 8;
    int interval = shortest_interval;
  };

  /// Each class is twice the one before, from 64 KiB on.
  size_class& class_of(std::size_t bytes) noexcept {
    return classes_[std::min<std::size_t>(std::bit_width(bytes >> 17), classes_.size() - 1)];
  }

  std::array<size_class, 9> classes_;
};

}  // namespace mpixx::detail
