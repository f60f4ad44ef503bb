// The owner of a program's use of MPI.
#pragma once

#include <cstddef>

#include "mpixx/comm/calls/forms.hpp"
#include "mpixx/comm/communicator.hpp"
#include "mpixx/comm/runtime.hpp"

namespace mpixx {

/// Every rank makes one. A process may have several, at once or in turn, and MPI_Init beside them.
class session {
 public:
  /// Every level is provided. Up to `serialized`, one thread at a time may communicate.
  explicit session(thread_level level = thread_level::serialized);
  session(const session&) = delete;
  session& operator=(const session&) = delete;
  /// The last one in a process waits for the other ranks, unless an exception is destroying it.
  /// Then, if the process exits without having closed a later session, the job ends as failed.
  ~session();

  /// The same objects as MPI_COMM_WORLD and MPI_COMM_SELF. A library duplicates them.
  [[nodiscard]] communicator world() const noexcept { return communicator{runtime_.world()}; }
  [[nodiscard]] communicator self() const noexcept { return communicator{runtime_.self()}; }
  [[nodiscard]] thread_level threading() const noexcept { return level_; }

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
