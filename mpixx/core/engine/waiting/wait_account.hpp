// How a wait says what it is for, should anyone ask. Nothing here runs while messages flow.
#pragma once

#include <chrono>
#include <cstdint>
#include <string_view>

#include "mpixx/core/base/process_id.hpp"

namespace mpixx::detail {

class envelope;

class wait_account {
 public:
  virtual void for_message(const envelope& pattern) = 0;
  /// `deed` goes on from "for rank 3 ".
  virtual void for_process(process_id other, std::string_view deed) = 0;
  /// `event` goes on from "for ".
  virtual void for_event(std::string_view event) = 0;

 protected:
  ~wait_account() = default;
};

/// Refers to a function that takes a `wait_account&`, or to none.
class wait_reason {
 public:
  wait_reason() = default;
  template <class Explain>
  wait_reason(const Explain& explain) noexcept  // NOLINT(google-explicit-constructor)
      : function_{&explain}, call_{[](const void* function, wait_account& account) {
          (*static_cast<const Explain*>(function))(account);
        }} {}

  void explain(wait_account& account) const {
    if (call_ != nullptr) call_(function_, account);
  }

 private:
  const void* function_ = nullptr;
  void (*call_)(const void*, wait_account&) = nullptr;
};

/// Is shown a thread that has nothing to do, some twenty times a second. The lane is held.
class wait_observer {
 public:
  using time_point = std::chrono::steady_clock::time_point;

  /// Nothing has happened since `since`. `why` is null in a loop of tests. True asks for another
  /// look as soon as the thread has polled, and has asked its condition, once more.
  virtual bool look(time_point since, time_point now, const wait_reason* why) = 0;

 protected:
  ~wait_observer() = default;
};

/// The packets of a process. Over a job, the balances add up to 0 just when all have arrived.
struct traffic_summary {
  std::uint64_t packets = 0;
  std::uint64_t balance = 0;
};

}  // namespace mpixx::detail
