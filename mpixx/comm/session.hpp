// The owner of a program's use of MPI.
#pragma once

#include <cstddef>
#include <span>
#include <string_view>

#include "mpixx/comm/communicator.hpp"
#include "mpixx/comm/detail/forms.hpp"
#include "mpixx/comm/thread_level.hpp"
#include "mpixx/detail/standard_library.hpp"

namespace mpixx {
namespace detail {
class runtime;
}  // namespace detail

/// Keeps MPI usable for as long as it lives. Every rank makes one. A process may have several, at
/// once or in turn, and MPI_Init beside them. While one is open, the calls of <mpi.h> work as they
/// do after MPI_Init.
class MPIXX_ENTRY_CLASS session {
 public:
  /// Joins the job. Every level is provided. Up to `serialized`, one thread at a time may
  /// communicate.
  explicit session(thread_level level = thread_level::serialized);
  session(const session&) = delete;
  session& operator=(const session&) = delete;
  /// Closing waits for no other rank. If an exception destroys the session, and the process exits
  /// without having closed a later one, the job ends as failed.
  ~session();

  /// The communicator of the whole job, which is MPI_COMM_WORLD. A library should duplicate it.
  [[nodiscard]] communicator world() const noexcept;
  /// The communicator of this process alone, which is MPI_COMM_SELF.
  [[nodiscard]] communicator self() const noexcept;
  /// In a spawned job, the intercommunicator to those who spawned it, until it is disconnected.
  [[nodiscard]] communicator parent() const;
  /// The level of thread support that the session was opened with.
  [[nodiscard]] thread_level threading() const noexcept { return level_; }

  /// How many processes the job could usefully have, spawned ones included (MPI_UNIVERSE_SIZE).
  [[nodiscard]] int universe_size() const;
  /// Which of the launcher's programs this process runs, counted from 0 (MPI_APPNUM).
  [[nodiscard]] int program_number() const;
  /// Whether the job goes on when some of its ranks fail (MPIX_FT).
  [[nodiscard]] bool survives_failures() const;

  /// The names of the sets of processes that the job was started with, such as "mpi://WORLD".
  [[nodiscard]] std::span<const std::string_view> process_sets() const noexcept;
  /// The group of one of those sets.
  [[nodiscard]] group members_of(std::string_view process_set) const;
  /// Makes a communicator of `members`, who alone call this. `name` tells the call from others that
  /// run at the same time.
  [[nodiscard]] communicator create(const group& members, std::string_view name,
                                    info hints = {}) const;
  /// Makes an intercommunicator of two groups that have no member in common. Both call this.
  [[nodiscard]] communicator create_inter(const group& local, const group& remote,
                                          std::string_view name) const;

  /// The engine as an Asio executor, which all sessions of a process share.
  template <class Layer = detail::default_token>
  [[nodiscard]] auto get_executor() const noexcept {
    static_assert(
        requires { sizeof(detail::asio_layer<Layer>); },
        "mpixx: get_executor needs #include <mpixx/async.hpp>");
    return typename detail::asio_layer<Layer>::executor{};
  }
  /// Communicates, and runs that executor's handlers, until it has no more work. Gives their
  /// number. An exception from a handler comes out of this call, which may then be repeated.
  std::size_t run() const;

 private:
  detail::runtime& runtime_;
  thread_level level_;
  int exceptions_at_start_;
};

}  // namespace mpixx
