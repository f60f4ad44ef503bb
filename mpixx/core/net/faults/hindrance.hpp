// What keeps a link from posting, in a job that survives the loss of ranks.
#pragma once

#include <algorithm>
#include <chrono>
#include <optional>

#include "mpixx/core/boot/wire/network.hpp"
#include "mpixx/error.hpp"

namespace mpixx::detail {

/// A provider's error usually comes before the news of the death that caused it. So the error is
/// held back for as long as that news can take.
class held_error {
 public:
  using clock = std::chrono::steady_clock;

  static clock::duration time_for_news() { return 2 * host_timeout(); }

  explicit operator bool() const noexcept { return problem_.has_value(); }
  /// Keeps the first error, which is the cause of the others.
  void hold(const error& problem) {
    if (problem_) return;
    problem_.emplace(problem);
    due_ = clock::now() + time_for_news();
  }
  void throw_if_due() const {
    if (problem_ && clock::now() > due_) throw error{*problem_};
  }

 private:
  std::optional<error> problem_;
  clock::time_point due_;
};

/// A provider refuses posts to a dead peer for ever, and tries to connect anew for each. So the
/// longer it has refused, the less often it is asked.
class retry_pace {
 public:
  using clock = std::chrono::steady_clock;

  [[nodiscard]] bool allows_post() const noexcept {
    return next_try_ == clock::time_point{} || clock::now() >= next_try_;
  }
  [[nodiscard]] clock::time_point next_try() const noexcept { return next_try_; }

  void note_taken() noexcept { next_try_ = {}; }
  void note_refused(clock::time_point now = clock::now()) noexcept {
    if (next_try_ == clock::time_point{}) since_ = now;
    next_try_ = now + std::clamp<clock::duration>((now - since_ - usual_wait) / 8, {}, longest);
  }
  void stop() noexcept { next_try_ = clock::time_point::max(); }

 private:
  static constexpr std::chrono::milliseconds usual_wait{2};  ///< A live peer connects in this time.
  static constexpr std::chrono::milliseconds longest{250};

  clock::time_point since_;
  clock::time_point next_try_;
};

}  // namespace mpixx::detail
