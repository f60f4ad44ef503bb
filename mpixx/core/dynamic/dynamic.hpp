// Dynamic processes: connections between groups that share no communicator, and spawning.
//
// As in constructors.hpp, these check their arguments, and a new state's `object` part is blank.
// What is said to matter at the root is not read elsewhere.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "mpixx/comm/detail/comm_state.hpp"
#include "mpixx/core/boot/spawned_job.hpp"

namespace mpixx::detail {

std::string open_port();
void close_port(std::string_view port);

/// Makes the intercommunicator of two groups. On the root, `reach` gives the socket to the other
/// root, and may block.
std::shared_ptr<comm_state> meet_on_socket(comm_state& comm, int root,
                                           const std::function<int()>& reach);
/// The port and the hints matter at the root.
std::shared_ptr<comm_state> accept(comm_state& comm, int root, std::string_view port);
std::shared_ptr<comm_state> connect(comm_state& comm, int root, std::string_view port,
                                    const info& hints);
/// MPI_Comm_join, over a connected stream socket, of which nothing more is read than the other end
/// wrote in this call.
std::shared_ptr<comm_state> join(comm_state& self, int socket);
/// The collective part of MPI_Comm_disconnect.
void disconnect(comm_state& comm);

/// The programs matter at the root.
std::shared_ptr<comm_state> spawn(comm_state& comm, int root, std::span<const program> programs);
/// In a spawned job, connects its world to the parents. Null in any other.
std::shared_ptr<comm_state> meet_parents(comm_state& world);
/// Waits until the jobs that this process spawned have ended, and gives the first status but 0.
int await_spawned_jobs();

/// MPI_UNIVERSE_SIZE.
int universe_size(const comm_state& world);

}  // namespace mpixx::detail
