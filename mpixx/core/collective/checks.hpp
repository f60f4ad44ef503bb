// Checks a collective's arguments before anything is sent, and lists the datatypes that it uses.
#pragma once

#include <memory>
#include <vector>

#include "mpixx/comm/detail/descriptions.hpp"
#include "mpixx/core/comm/comm_state.hpp"

namespace mpixx::detail::collective {

/// Gives null, unless the call passes one buffer twice where it means MPI_IN_PLACE. Then it gives
/// the call that is meant.
[[nodiscard]] std::unique_ptr<description> check_arguments(const comm_state& comm,
                                                           const description& what);

/// Whether every rank of a valid call knows that it moves no data, so that it needs no messages.
bool is_empty(const comm_state& comm, const description& what) noexcept;

/// Whether `room` bytes are the program's block for the data of rank `from`, and may get less.
/// Blocks that an algorithm has joined may not, since the later ones would be misplaced.
bool has_spare_room(const description& what, int rank, int from, std::size_t room) noexcept;

/// The derived datatypes that a description refers to.
std::vector<std::shared_ptr<const type_state>> types_of(const description& what);

}  // namespace mpixx::detail::collective
