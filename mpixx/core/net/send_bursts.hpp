// Decides which small nonblocking sends to one process wait to share a datagram.
//
// A datagram costs a system call or a doorbell, but a message that is held back is late if the
// program computes next. A burst is the sends between two polls. Once it is long, more are likely
// to follow, and all are held. A short one, such as a halo exchange, is held only if it has had the
// same length several times. Its last send then takes the others along, and nothing waits.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <utility>

namespace mpixx::detail {

template <class Clock = std::chrono::steady_clock>
class send_bursts {
 public:
  /// Counts a send, and says whether to hold it. `polls` counts the transport's polls so far.
  bool holds_next(std::uint64_t polls) noexcept {
    if (std::exchange(began_, polls) != polls) end_burst();
    length_ = std::min(length_ + 1, long_burst);
    if (length_ == long_burst) return true;
    const auto before = std::exchange(last_send_, Clock::now());
    has_gap_ |= length_ > 1 && last_send_ - before > longest_gap;
    return !has_gap_ && is_predictable() && length_ < usual_length_;
  }

 private:
  static constexpr int long_burst = 7;
  /// The program has computed between sends that are further apart.
  static constexpr std::chrono::microseconds longest_gap{50};
  static constexpr std::uint64_t fewest_repeats_needed = 2;
  /// This many right predictions save about as much time as a wrong one may cost.
  static constexpr std::uint64_t worth_a_miss = 256;

  [[nodiscard]] bool is_predictable() const noexcept { return repeats_ >= repeats_needed_; }

  void end_burst() noexcept {
    const int length = has_gap_ ? 0 : length_;
    // Each burst that was held for sends that came late or never makes the prediction more careful.
    if (is_predictable() && length < usual_length_) {
      const bool has_paid = repeats_ - repeats_needed_ >= worth_a_miss;
      repeats_needed_ = has_paid ? fewest_repeats_needed : 2 * repeats_needed_;
    }
    repeats_ = length == usual_length_ ? repeats_ + 1 : 0;
    usual_length_ = length;
    length_ = 0;
    has_gap_ = false;
  }

  std::uint64_t began_ = 0;  ///< The poll count during the current burst.
  typename Clock::time_point last_send_;
  int length_ = 0;
  bool has_gap_ = false;
  int usual_length_ = 0;
  std::uint64_t repeats_ = 0;
  std::uint64_t repeats_needed_ = fewest_repeats_needed;
};

}  // namespace mpixx::detail
