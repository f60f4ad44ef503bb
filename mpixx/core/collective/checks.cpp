// Checks the arguments of collectives, and finds their datatypes.
#include "mpixx/core/collective/checks.hpp"

#include <numeric>

#include "mpixx/comm/detail/collectives.hpp"
#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/comm/topology.hpp"
#include "mpixx/core/datatype/device/device_copy.hpp"
#include "mpixx/core/reduce/reduction.hpp"

namespace mpixx::detail::collective {
namespace {

void check_in_place(const comm_state& comm, bool in_place, bool allowed_on_this_rank = true) {
  if (!in_place) return;
  if (comm.is_inter()) fail(errc::buffer, "MPI_IN_PLACE is not allowed on an intercommunicator");
  if (!allowed_on_this_rank) fail(errc::buffer, "only the root may pass MPI_IN_PLACE");
}

void check_distinct(const buffer& send, const buffer& receive) {
  if (send.size != 0 && receive.size != 0 && send.first() == receive.first()) {
    fail(errc::buffer,
         "the data to send and the place to receive it are both at {}\n"
         "  pass MPI_IN_PLACE, or use two buffers",
         static_cast<const void*>(send.first()));
  }
}

void check_blocks(const blocks& given, std::size_t needed) {
  if (!given.equal() && given.listed().size() != needed) {
    fail(errc::count, "{} counts were given where {} are needed", given.listed().size(), needed);
  }
}

/// Checks a gather, scatter or allgather on a rank that has a block for every rank.
void check_own_block(const comm_state& comm, const buffer& own, const blocks& all) {
  check_blocks(all, comm.remote.size());
  if (!comm.is_inter()) check_distinct(own, all[comm.rank]);
}

/// Checks a reduction on a rank that has both an input and a result.
template <class Reduction>
void check_both_sides(const Reduction& what) {
  detail::check(what.operation, *what.receive.type);
  if (what.in_place) return;
  if (what.send.size != what.receive.size || what.send.type != what.receive.type) {
    fail(errc::count, "a reduction's input and result differ in count or datatype: {} and {} bytes",
         what.send.size, what.receive.size);
  }
  check_distinct(what.send, what.receive);
}

void check(const comm_state& /*comm*/, const barrier& /*what*/) {}
void check(const comm_state& /*comm*/, const allgather_both_groups& /*what*/) {}
void check(const comm_state& comm, const broadcast& what) { role_of(comm, what.root); }

void check(const comm_state& comm, const gather& what) {
  const bool is_root = role_of(comm, what.root).is_root;
  check_in_place(comm, what.in_place, is_root);
  if (is_root) check_own_block(comm, what.send, what.receive);
}

void check(const comm_state& comm, const scatter& what) {
  const bool is_root = role_of(comm, what.root).is_root;
  check_in_place(comm, what.in_place, is_root);
  if (is_root) check_own_block(comm, what.receive, what.send);
}

void check(const comm_state& comm, const allgather& what) {
  check_in_place(comm, what.in_place);
  check_own_block(comm, what.send, what.receive);
}

void check(const comm_state& comm, const alltoall& what) {
  check_in_place(comm, what.in_place);
  check_blocks(what.send, comm.remote.size());
  check_blocks(what.receive, comm.remote.size());
  const int sample = comm.is_inter() ? 0 : comm.rank;
  check_distinct(what.send[sample], what.receive[sample]);
}

void check(const comm_state& comm, const reduce& what) {
  const auto [is_root, is_member] = role_of(comm, what.root);
  check_in_place(comm, what.in_place, is_root);
  if (is_root && is_member) {
    check_both_sides(what);
  } else if (is_root || is_member) {
    detail::check(what.operation, *(is_root ? what.receive : what.send).type);
  }
}

void check(const comm_state& comm, const allreduce& what) {
  check_in_place(comm, what.in_place);
  check_both_sides(what);
}

void check(const comm_state& comm, const reduce_scatter& what) {
  check_in_place(comm, what.in_place);
  detail::check(what.operation, *what.send.type);
  if (!what.in_place) check_distinct(what.send, what.receive);
  if (!what.counts.empty() && std::ssize(what.counts) != comm.size()) {
    fail(errc::count, "{} counts were given for {} ranks", what.counts.size(), comm.size());
  }
  for (const std::int64_t count : what.counts) {
    if (count < 0) fail(errc::count, "invalid count {}: it must not be negative", count);
  }
  const std::size_t total =
      what.counts.empty()
          ? what.receive.size * comm.size()
          : std::reduce(what.counts.begin(), what.counts.end()) * what.send.type->size;
  if (total != what.send.size) {
    fail(errc::count, "the ranks' shares add up to {} bytes, but the input has {}", total,
         what.send.size);
  }
}

void check(const comm_state& comm, const scan& what) {
  if (comm.is_inter()) fail(errc::comm, "a scan is not defined on an intercommunicator");
  if (what.exclusive && comm.rank == 0 && !what.in_place) {
    detail::check(what.operation, *what.send.type);
    check_distinct(what.send, what.receive);
  } else {
    check_both_sides(what);
  }
}

void check(const comm_state& comm, const neighbor_allgather& what) {
  check_blocks(what.receive, topology_of(comm).sources.size());
}

void check(const comm_state& comm, const neighbor_alltoall& what) {
  check_blocks(what.send, topology_of(comm).destinations.size());
  check_blocks(what.receive, topology_of(comm).sources.size());
}

using type_list = std::vector<std::shared_ptr<const type_state>>;

void add_types(type_list& types, const buffer& data) {
  if (!data.type->named && (types.empty() || types.back().get() != data.type)) {
    types.push_back(data.type->share());
  }
}

void add_types(type_list& types, const blocks& all) {
  if (all.equal()) add_types(types, all[0]);
  for (const buffer& block : all.listed()) add_types(types, block);
}

}  // namespace

role role_of(const comm_state& comm, int root) {
  if (root >= 0 && root < comm.remote.size()) [[likely]] {
    return {.is_root = root == comm.rank && !comm.is_inter(), .is_member = true};
  }
  if (comm.is_inter()) {
    if (root == this_root || root == proc_null) return {.is_root = root == this_root};
    fail(errc::root,
         "invalid root {}: the remote group has {} ranks\n"
         "  the root passes MPI_ROOT, the rest of its group MPI_PROC_NULL, and the other group its "
         "rank",
         root, comm.remote.size());
  }
  fail(errc::root, "invalid root {}: the communicator has {} ranks", root, comm.size());
}

void check_arguments(const comm_state& comm, const description& what) {
  std::visit(
      [&comm](const auto& described) {
        check(comm, described);
        if constexpr (requires { described.operation; }) {
          prepare_kernels_for(described.send);
          prepare_kernels_for(described.receive);
        }
      },
      what);
}

type_list types_of(const description& what) {
  type_list types;
  std::visit(
      [&types](const auto& described) {
        if constexpr (requires { described.data; }) add_types(types, described.data);
        if constexpr (requires { described.send; }) add_types(types, described.send);
        if constexpr (requires { described.receive; }) add_types(types, described.receive);
      },
      what);
  return types;
}

}  // namespace mpixx::detail::collective
