// Every way of making a communicator from others, or from groups.
//
// These functions check their arguments and take the lane themselves. A null result is
// MPI_COMM_NULL. A new state has no error handler and no attributes: the bindings own those, and
// copy them.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include "mpixx/comm/request.hpp"
#include "mpixx/core/comm/comm_state.hpp"
#include "mpixx/core/constructors/two_groups.hpp"

namespace mpixx::detail {

/// Throws errc::comm for an intercommunicator.
void check_intra(const comm_state& comm);

/// The duplicate keeps the topology. As the standard says, it gets `hints` and not the original's.
std::shared_ptr<comm_state> duplicate(comm_state& original, info hints = {});

struct pending_duplicate {
  std::shared_ptr<comm_state> made;  ///< May be used once `completion` has completed.
  request completion;
};
pending_duplicate start_duplicate(comm_state& original, info hints = {});

/// Implements MPI_Comm_split. `color` is `undefined` or not negative.
std::shared_ptr<comm_state> split(comm_state& parent, int color, int key);
/// Splits by a 64-bit color, which is empty on a rank that joins no communicator.
std::shared_ptr<comm_state> split_by(comm_state& parent, std::optional<std::uint64_t> color,
                                     int key);

/// MPI_Comm_split_type's kinds. The values are those of the standard ABI.
enum class split_kind : int {
  none = undefined,
  shared = 221,
  hardware_unguided = 222,
  hardware_guided = 223,
  resource_guided = 224,
};
/// Implements MPI_Comm_split_type, and throws for a `kind` that is no enumerator. After an unguided
/// split, the result's hints name the resource that its processes share.
std::shared_ptr<comm_state> split_type(comm_state& parent, split_kind kind, int key,
                                       const info& hints);

/// MPI_Comm_create. In an intracommunicator, ranks may name different, disjoint groups.
std::shared_ptr<comm_state> create(comm_state& parent, const group& members);
/// Implements MPI_Comm_create_group, which is collective over `members` only.
std::shared_ptr<comm_state> create_group(comm_state& parent, const group& members, int tag);
/// MPI_Comm_create_from_group.
std::shared_ptr<comm_state> create_from_group(lane& engine, const group& members,
                                              std::string_view tag, info hints = {});

/// The intercommunicator of two groups, which may hold processes of any jobs.
std::shared_ptr<comm_state> join_groups(const two_groups& groups, info hints = {});
/// MPI_Intercomm_create. `bridge` and `remote_leader` matter only on the local leader, so the
/// others may pass null.
std::shared_ptr<comm_state> create_inter(comm_state& local, int local_leader, comm_state* bridge,
                                         int remote_leader, int tag);
/// MPI_Intercomm_create_from_groups. Each leader is a rank of its own group.
std::shared_ptr<comm_state> create_inter_from_groups(lane& engine, const group& local,
                                                     int local_leader, const group& remote,
                                                     int remote_leader, std::string_view tag,
                                                     info hints = {});
/// MPI_Intercomm_merge.
std::shared_ptr<comm_state> merge(comm_state& inter, bool high);

}  // namespace mpixx::detail
