// What templates ask of a communicator, whose state only the library can see.
#pragma once

#include <cstddef>
#include <memory>

namespace mpixx::detail {

struct comm_state;

[[nodiscard]] int own_rank(const comm_state& comm) noexcept;
[[nodiscard]] int local_size(const comm_state& comm) noexcept;
/// The number of ranks that calls address: the remote group's, on an intercommunicator.
[[nodiscard]] std::size_t ranks_addressed(const comm_state& comm) noexcept;
[[nodiscard]] bool is_intercommunicator(const comm_state& comm) noexcept;
/// Keeps the communicator alive for an asynchronous call.
[[nodiscard]] std::shared_ptr<comm_state> keeper_of(comm_state& comm);

}  // namespace mpixx::detail
