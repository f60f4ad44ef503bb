// Collectives on untyped buffers, under both the native API and the C bindings.
//
// A call is a description (see descriptions.hpp) and one of three forms:
//
//   collective::run(comm, collective::broadcast{.data = data, .root = 0});
//
// Each form takes the lane itself. Before it sends anything, it checks the root, the operation
// against the type, where MPI_IN_PLACE is allowed, that the two buffers are not the same, and that
// the communicator is of a kind that has this collective. If ranks turn out to disagree on a size,
// the collective still runs to its end, and then fails with errc::truncate.
#pragma once

#include <cstdint>
#include <functional>

#include "mpixx/comm/detail/descriptions.hpp"
#include "mpixx/comm/detail/queries.hpp"
#include "mpixx/comm/request.hpp"

namespace mpixx::detail::collective {

void run(comm_state& comm, const description& what);

/// A started or persistent collective keeps the communicator, the datatypes and the operation
/// alive. `then` runs with the lane held, just before a request that has succeeded completes.
[[nodiscard]] request start(comm_state& comm, description what, std::function<void()> then = {});
/// The request is inactive. Ranks may start several such requests in different orders.
[[nodiscard]] request persistent(comm_state& comm, description what);

/// Runs a collective among processes that have no communicator of their own yet. The routes of
/// `members` have the contexts of one that they share, in which ours is `context`. Calls are told
/// apart by `tag`, which is not negative, and never meet that communicator's own collectives.
void run_in_group(comm_state& members, std::uint32_t context, int tag, const description& what);

/// Says which arguments of a collective with a root are significant on this rank.
struct role {
  bool is_root = false;    ///< The caller is the root, whose buffers count.
  bool is_member = false;  ///< The caller sends or receives a part, as all but a remote root do.
};

/// Refuses a root that is not valid, with errc::root.
role role_of(const comm_state& comm, int root);

}  // namespace mpixx::detail::collective
