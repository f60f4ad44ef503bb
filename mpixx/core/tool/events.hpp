// MPI_T events. The engine records them with the lane held, and callbacks run later without it.
#pragma once

#include <array>
#include <functional>
#include <span>

#include "mpixx/core/base/instruments.hpp"
#include "mpixx/core/tool/interface.hpp"

namespace mpixx::detail::tool {

struct event_type : item {
  bool of_communicator;
  std::span<const std::string_view> elements;  ///< Each element is a 64-bit integer.
};

/// The event types, in the order of `event_kind`.
std::span<const event_type> event_types() noexcept;

inline constexpr auto event_sources = std::to_array<item>(
    {{"engine", category::all, "the engine of this process, timed by the clock of MPI_Wtime"}});
inline constexpr std::int64_t ticks_per_second = 1'000'000'000;
std::int64_t ticks_now() noexcept;

struct event {
  [[nodiscard]] std::span<const std::int64_t> elements() const noexcept {
    return std::span{values}.first(event_types()[static_cast<int>(kind)].elements.size());
  }

  handle name;
  event_kind kind;
  std::int64_t time;
  event_values values;
};

/// The event whose callback is running on this thread.
const event& event_of(handle given);

/// The MPI_T_CB_REQUIRE_ levels. Each level includes those before it.
enum class safety : std::uint8_t { none, restricted, threads, signals };

using event_callback = std::function<void(handle event, safety required)>;
/// `user_data` is that of a registered callback.
using dropped_callback = std::function<void(std::int64_t count, safety required, void* user_data)>;

/// `context` is the communicator's, or 0 for a type that belongs to none.
handle open_registration(int type, std::uint32_t context);
void check_registration(handle given);
/// An empty callback removes the one of that level.
void set_callback(handle registration, safety level, event_callback callback, void* user_data);
void set_dropped_callback(handle registration, dropped_callback callback);
/// Delivers what is pending, and calls `last` once no other callback of the registration can run.
void close_registration(handle given, std::function<void(safety required)> last);

void free_registrations();

}  // namespace mpixx::detail::tool
