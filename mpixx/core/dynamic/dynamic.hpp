// Dynamic processes: connections between groups that share no communicator, and spawning.
//
// As in constructors.hpp, these functions check their arguments, and a new state's `object` part is
// blank.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "mpixx/core/boot/spawned_job.hpp"
#include "mpixx/core/comm/comm_state.hpp"

namespace mpixx::detail {

std::string open_port();
void close_port(std::string_view port);

/// Makes the intercommunicator of two groups. On the root, `reach` gives the socket to the other
/// root, and may block. The options of a socket that belongs to the program are left alone.
std::shared_ptr<comm_state> meet_on_socket(comm_state& comm, int root,
                                           const std::function<int()>& reach,
                                           bool owns_socket = true);
/// Only the root reads the port and the hints.
std::shared_ptr<comm_state> accept(comm_state& comm, int root, std::string_view port);
std::shared_ptr<comm_state> connect(comm_state& comm, int root, std::string_view port,
                                    const info& hints);
/// Implements MPI_Comm_join over a connected stream socket. It reads no more from the socket than
/// the other end wrote in its own call.
std::shared_ptr<comm_state> join(comm_state& self, int socket);
/// Performs the collective part of MPI_Comm_disconnect. Failures and revocation only cut it short.
void disconnect(comm_state& comm);

/// Only the root reads the programs.
std::shared_ptr<comm_state> spawn(comm_state& comm, int root, std::span<const program> programs);
/// Connects the world of a spawned job to its parents. In any other job it gives null.
std::shared_ptr<comm_state> meet_parents(comm_state& world);
/// Waits until the jobs that this process spawned have ended, and gives the first exit status that
/// is not 0.
int await_spawned_jobs();

/// Gives the value of MPI_UNIVERSE_SIZE.
int universe_size(const comm_state& world);

}  // namespace mpixx::detail
