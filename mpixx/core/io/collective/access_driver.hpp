// Says where each step of an access's coroutine runs.
//
// A blocking access runs all its steps in its call, and is never suspended. In the background, a
// step that may take long runs on the worker thread, and collectives start with the lane held.
#pragma once

#include <coroutine>
#include <cstdint>
#include <utility>

#include "mpixx/comm/detail/collectives.hpp"
#include "mpixx/core/collective/coroutine.hpp"
#include "mpixx/detail/callbacks.hpp"

namespace mpixx::detail {

class access_driver final : completion_handler {
  enum class place : std::uint8_t { call, lane, worker };

  /// Suspends a coroutine that is in the background, unless it runs in that place already.
  struct move_to : std::suspend_always {
    [[nodiscard]] bool await_ready() const noexcept {
      return driver.owner_ == nullptr || driver.place_ == wanted;
    }
    void await_suspend(std::coroutine_handle<> rest) const noexcept {
      driver.place_ = wanted;
      driver.rest_ = rest;
    }

    access_driver& driver;
    place wanted;
  };

 public:
  /// Drives a blocking access.
  access_driver() = default;
  /// Drives an access in the background. Its `owner` is scheduled when a collective has completed.
  explicit access_driver(task& owner) noexcept : owner_{&owner} {}

  /// The coroutine awaits this before a step that may block or take long.
  [[nodiscard]] move_to leave_lane() noexcept { return {{}, *this, place::worker}; }
  /// The coroutine awaits this to run a collective. It may hold the lane afterwards.
  collective::coroutine exchange(comm_state& comm, collective::description what);

  /// Whether the next step is for the worker thread, and not for one that holds the lane.
  [[nodiscard]] bool needs_worker() const noexcept { return place_ == place::worker; }
  void resume() noexcept { std::exchange(rest_, {}).resume(); }

 private:
  struct completion_of;

  void completed(operation& finished) noexcept override;

  task* owner_ = nullptr;
  place place_ = place::call;
  std::coroutine_handle<> rest_;
};

}  // namespace mpixx::detail
