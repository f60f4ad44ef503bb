// What exists once in a process that uses MPI, shared by MPI_Init and every session.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "mpixx/comm/thread_level.hpp"
#include "mpixx/core/comm/comm_state.hpp"

namespace mpixx::detail {

class job;

/// Each kind asks more of a process's exit than the one before it.
enum class runtime_user : std::uint8_t {
  world,           ///< MPI_Init, which waits for all processes, as MPI_Finalize does.
  session,         ///< It opens and closes locally.
  native_session,  ///< A session that also has the world communicator.
};

class runtime {
 public:
  /// Adds a user. The first call joins the job. Every level is provided.
  static runtime& acquire(thread_level level, runtime_user kind = runtime_user::native_session);
  /// Null until the first `acquire`. The runtime is never destroyed.
  static runtime* current() noexcept { return instance; }

  /// Removes a user. After the last the process may exit, even with no exit handlers. If those do
  /// run, a process that has not called MPI_Finalize serves its peers until they all exit.
  void release(runtime_user kind = runtime_user::native_session);

  /// Ends every process of the job. This also works before the first `acquire`.
  [[noreturn]] static void abort(int status) noexcept;

  [[nodiscard]] job& processes() const noexcept { return *job_; }
  [[nodiscard]] lane& main_lane() const noexcept { return *lane_; }
  /// The whole job, and this process alone.
  [[nodiscard]] const std::shared_ptr<comm_state>& world() const noexcept { return world_; }
  [[nodiscard]] const std::shared_ptr<comm_state>& self() const noexcept { return self_; }

  /// For buffered sends on communicators that have no buffer of their own.
  std::shared_ptr<send_buffer> attached_buffer;
  /// In a spawned job, its connection to the parents, until the program frees that.
  std::shared_ptr<comm_state> parents;

 private:
  enum class stage : std::uint8_t {
    running,
    exiting,  ///< The exit handlers are running, and the last user's release calls `exit`.
    exited,
  };

  explicit runtime(bool together);
  [[nodiscard]] bool had_session() const noexcept {
    return most_demanding_user_ != runtime_user::world;
  }
  void add_user(thread_level level, runtime_user kind, bool is_first);
  void resume();
  void await_all_in_world();
  void close_world();
  void report();
  void leave();
  void exit() noexcept;
  static void at_exit() noexcept;

  static runtime* instance;

  std::unique_ptr<job> job_;
  lane* lane_;
  int joined_as_;  ///< The id of the process that joined, which a forked child does not have.
  std::shared_ptr<comm_state> world_;
  std::shared_ptr<comm_state> self_;
  int users_ = 0;
  int native_users_ = 0;
  runtime_user most_demanding_user_ = runtime_user::world;  ///< Of all that there have been.
  stage stage_ = stage::running;
  bool world_closed_ = false;
  bool reported_ = false;
};

}  // namespace mpixx::detail
