// Control variables, which are the settings, and performance variables, which are the instruments.
#pragma once

#include <optional>
#include <span>

#include "mpixx/core/base/instruments.hpp"
#include "mpixx/core/base/settings.hpp"
#include "mpixx/core/tool/interface.hpp"

namespace mpixx::detail::tool {

/// A number is an `unsigned long long`, and anything else is text.
struct control_variable : item {
  /// The number of elements, including the terminator of a text.
  [[nodiscard]] int length() const;
  void read(void* to) const;
  void write(const void* from) const;

  setting value;
  changes changed;
  bool is_number;
};

std::span<const control_variable> control_variables();
handle open_control(int index);
const control_variable& control_of(handle given);
void close_control(handle given);

enum class variable_class : std::uint8_t { level, high_watermark, counter, aggregate, timer };

/// A timer is a `double` of seconds, and anything else an `unsigned long long`.
struct performance_variable : item {
  /// A continuous variable is never stopped or written.
  [[nodiscard]] bool is_continuous() const noexcept { return kind == variable_class::level; }

  variable_class kind;
  tally* source;          ///< Null for the posted receives, which the lane counts.
  tally* peak = nullptr;  ///< Set only for a high watermark.
};

std::span<const performance_variable> performance_variables() noexcept;

/// Opens a session of performance variables. Its handles, called readings, count independently.
handle open_session();
void close_session(handle session);
handle open_reading(handle session, int index);
void close_reading(handle session, handle reading);

enum class action : std::uint8_t { start, stop, reset };
/// Acts on one reading, or without `reading` on all readings of the session that allow it.
void act(handle session, std::optional<handle> reading, action what);
void read(handle session, handle reading, void* to, bool then_reset);
void write(handle session, handle reading, const void* from);

void free_variable_handles();

}  // namespace mpixx::detail::tool
