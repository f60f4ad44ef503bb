// Chooses, by measurement, how a large message goes to one local process.
//
// Between cores that share a cache, two copies through the ring beat one by process_vm_readv and
// process_vm_writev. Between distant cores they take three times as long, and the cores of a
// virtual machine move. So the receiver times each transfer, uses the way that has been faster for
// that size, and now and then tries the other.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <chrono>
#include <cstddef>
#include <cstdint>

namespace mpixx::detail {

class copy_choice {
 public:
  [[nodiscard]] bool single_is_faster(std::size_t bytes) noexcept {
    return class_of(bytes).single_is_faster();
  }

  /// Whether the next transfer that is timed should be copied once.
  bool next_is_single(std::size_t bytes) noexcept {
    size_class& known = class_of(bytes);
    const bool is_trial = ++known.transfers % transfers_per_trial == 0;
    return known.single_is_faster() != is_trial;
  }

  void record(std::size_t bytes, bool single, std::chrono::nanoseconds took) noexcept {
    size_class& known = class_of(bytes);
    float& cost = single ? known.single_cost : known.double_cost;
    const float sample = static_cast<float>(took.count()) / static_cast<float>(bytes);
    // One late peer should not unseat the faster way, so its cost rises only step by step.
    const bool is_preferred = single == known.single_is_faster() && cost != 0;
    cost = is_preferred ? std::min(sample, cost * 1.25F) : sample;
  }

 private:
  static constexpr std::uint32_t transfers_per_trial = 64;

  /// Nanoseconds a byte. They start at 0, so that each way is tried.
  struct size_class {
    float single_cost = 0;
    float double_cost = 0;
    std::uint32_t transfers = 0;

    [[nodiscard]] bool single_is_faster() const noexcept { return single_cost <= double_cost; }
  };

  /// Each class is four times the one before, from 64 KiB on.
  size_class& class_of(std::size_t bytes) noexcept {
    return classes_[std::min<std::size_t>(std::bit_width(bytes >> 17) / 2, classes_.size() - 1)];
  }

  std::array<size_class, 6> classes_;
};

}  // namespace mpixx::detail
