// The state behind a session handle, and the process sets that every session has.
#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "mpixx/core/comm/runtime.hpp"

namespace mpixx::detail {

/// One user of the runtime, as a native `session` and MPI_Init are.
struct session_state : object, std::enable_shared_from_this<session_state> {
  /// The hint "thread_level" names the level. Without it, any thread may call at any time.
  explicit session_state(const info& hints);

  /// Waits for buffered messages, and ends the use of the runtime.
  void close();
  /// What the process must allow: other threads may be using other sessions meanwhile.
  [[nodiscard]] thread_level level_of_process() const noexcept {
    return level == thread_level::single ? level : thread_level::multiple;
  }
  /// The hints that are in effect.
  [[nodiscard]] info hints() const;
  [[nodiscard]] group members_of(std::string_view process_set);

  const thread_level level;
  runtime& core;
  /// For buffered sends on the session's communicators that have no buffer of their own.
  std::shared_ptr<send_buffer> attached_buffer;
};

std::span<const std::string_view> process_sets() noexcept;
std::string_view process_set_at(int index);
/// How the names of process sets and of hardware resources compare.
bool same_but_for_case(std::string_view left, std::string_view right);
/// Null for a name that no set has, which `members_of` refuses.
const group* find_process_set(const runtime& core, std::string_view name);
group members_of(const runtime& core, std::string_view process_set);

}  // namespace mpixx::detail
