// The queue behind the engine's Asio executor. It needs no Asio, which stays private to the
// library.
#pragma once

#include <cstddef>

#include "mpixx/detail/callbacks.hpp"

namespace mpixx::detail {
class lane;
}  // namespace mpixx::detail

namespace mpixx::detail::event_loop {

/// Any thread may call the functions below. A thread that holds the lane says so with this object.
/// It cannot take the lane to wake the loop, and need not, since whoever holds the lane wakes its
/// sleepers.
class holding_lane {
 public:
  holding_lane() noexcept;
  holding_lane(const holding_lane&) = delete;
  holding_lane& operator=(const holding_lane&) = delete;
  ~holding_lane();
};

/// Runs tasks and drives the lane until there is no work. One thread at a time may do so.
std::size_t run(lane& engine);
[[nodiscard]] bool running_in_this_thread() noexcept;

/// Queues a task, which may throw.
void post(task& work) noexcept;

/// Counts something that will post later, for which `run` waits.
void work_started() noexcept;
void work_finished() noexcept;

}  // namespace mpixx::detail::event_loop
