// The owner of a program's use of MPI.
#pragma once

#include <cstddef>
#include <span>
#include <string_view>

#include "mpixx/comm/communicator.hpp"
#include "mpixx/comm/detail/runtime.hpp"
#include "mpixx/comm/forms.hpp"

namespace mpixx {

/// Every rank makes one. A process may have several, at once or in turn, and MPI_Init beside them.
/// While one is open, the calls of <mpi.h> work as they do after MPI_Init.
class session {
 public:
  /// Every level is provided. Up to `serialized`, one thread at a time may communicate.
  /// The tag keeps a program that was built with older headers from running with this library.
  [[gnu::abi_tag("v3")]] explicit session(thread_level level = thread_level::serialized);
  session(const session&) = delete;
  session& operator=(const session&) = delete;
  /// Waits for no other rank. If an exception destroys it, and the process exits without having
  /// closed a later session, the job ends as failed.
  ~session();

  /// The same objects as MPI_COMM_WORLD and MPI_COMM_SELF. A library duplicates them.
  [[nodiscard]] communicator world() const noexcept { return communicator{runtime_.world()}; }
  [[nodiscard]] communicator self() const noexcept { return communicator{runtime_.self()}; }
  /// In a spawned job, the intercommunicator to those who spawned it, until it is disconnected.
  [[nodiscard]] communicator parent() const { return communicator{runtime_.parents}; }
  [[nodiscard]] thread_level threading() const noexcept { return level_; }

  /// The names of the sets of processes that the job was started with, such as "mpi://WORLD".
  [[nodiscard]] std::span<const std::string_view> process_sets() const noexcept;
  [[nodiscard]] group members_of(std::string_view process_set) const;
  /// Only `members` call this. `name` tells it from other such calls that run at the same time.
  [[nodiscard]] communicator create(const group& members, std::string_view name,
                                    info hints = {}) const;
  /// Likewise for two groups that have no member in common.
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
