// Checks the arguments of collectives, and finds their datatypes.
#include "mpixx/core/collective/checks.hpp"

#include <algorithm>
#include <numeric>

#include "mpixx/comm/detail/collectives.hpp"
#include "mpixx/core/base/findings.hpp"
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

bool are_aliased(const buffer& one, const buffer& other) noexcept {
  return one.size != 0 && other.size != 0 && one.first() == other.first();
}

[[noreturn]] void refuse_alias(const buffer& data) {
  fail(errc::buffer,
       "the data to send and the place to receive it are both at {}\n"
       "  pass MPI_IN_PLACE, or use two buffers",
       static_cast<const void*>(data.first()));
}

/// Whether the data of `sent` lies just where `received` would put it.
bool is_in_place(const buffer& sent, const buffer& received) noexcept {
  return sent.size == 0 ||
         (sent.first() == received.first() && sent.size <= received.size &&
          (sent.type == received.type || (sent.contiguous && received.contiguous)));
}

using restated = std::unique_ptr<description>;

/// Restates a call with MPI_IN_PLACE, if that `is_meant`. The standard then ignores one member.
template <class Description, class Ignored>
[[gnu::cold]] restated with_in_place(const comm_state& comm, Description what, bool is_meant,
                                     const buffer& aliased, Ignored Description::* ignored) {
  if (!is_meant || comm.is_inter()) refuse_alias(aliased);
  tolerate("one buffer is passed to send and to receive\n  pass MPI_IN_PLACE");
  what.in_place = true;
  if (ignored != nullptr) what.*ignored = {};
  return std::make_unique<description>(std::move(what));
}

void check_blocks(const blocks& given, std::size_t needed) {
  if (!given.equal() && given.listed().size() != needed) {
    fail(errc::count, "{} counts were given where {} are needed", given.listed().size(), needed);
  }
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
}

void check(const comm_state& /*comm*/, const barrier& /*what*/) {}
void check(const comm_state& /*comm*/, const allgather_both_groups& /*what*/) {}
void check(const comm_state& comm, const broadcast& what) { role_of(comm, what.root); }

void check(const comm_state& comm, const gather& what) {
  const bool is_root = role_of(comm, what.root).is_root;
  check_in_place(comm, what.in_place, is_root);
  if (is_root) check_blocks(what.receive, comm.remote.size());
}

void check(const comm_state& comm, const scatter& what) {
  const bool is_root = role_of(comm, what.root).is_root;
  check_in_place(comm, what.in_place, is_root);
  if (is_root) check_blocks(what.send, comm.remote.size());
}

void check(const comm_state& comm, const allgather& what) {
  check_in_place(comm, what.in_place);
  check_blocks(what.receive, comm.remote.size());
}

void check(const comm_state& comm, const alltoall& what) {
  check_in_place(comm, what.in_place);
  check_blocks(what.send, comm.remote.size());
  check_blocks(what.receive, comm.remote.size());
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

// Each `restate` looks for one buffer that is passed twice in a call that has passed its `check`.

restated restate(const comm_state& /*comm*/, const auto& /*what*/) { return nullptr; }

restated restate(const comm_state& comm, const gather& what) {
  if (comm.is_inter() || what.root != comm.rank) return nullptr;
  const buffer own = what.receive[comm.rank];
  if (!are_aliased(what.send, own)) return nullptr;
  return with_in_place(comm, what, is_in_place(what.send, own), own, &gather::send);
}

restated restate(const comm_state& comm, const scatter& what) {
  if (comm.is_inter() || what.root != comm.rank) return nullptr;
  const buffer own = what.send[comm.rank];
  if (!are_aliased(own, what.receive)) return nullptr;
  return with_in_place(comm, what, is_in_place(own, what.receive), own, &scatter::receive);
}

restated restate(const comm_state& comm, const allgather& what) {
  if (comm.is_inter()) return nullptr;
  // Rank 0's block would overwrite the data of a rank that sends from the start of the result.
  if (comm.rank != 0 && are_aliased(what.send, what.receive[0])) refuse_alias(what.send);
  const buffer own = what.receive[comm.rank];
  if (!are_aliased(what.send, own)) return nullptr;
  return with_in_place(comm, what, is_in_place(what.send, own), own, &allgather::send);
}

restated restate(const comm_state& comm, const alltoall& what) {
  const int sample = comm.is_inter() ? 0 : comm.rank;
  if (!are_aliased(what.send[sample], what.receive[sample])) return nullptr;
  bool is_meant = true;
  for (int each = 0; each < comm.remote.size(); ++each) {
    is_meant &= what.send[each].size == what.receive[each].size &&
                is_in_place(what.send[each], what.receive[each]);
  }
  return with_in_place(comm, what, is_meant, what.send[sample], &alltoall::send);
}

// MPICH and Open MPI both refuse one buffer in MPI_Reduce, and in MPI_Allreduce of several
// elements.
restated restate(const comm_state& comm, const reduce& what) {
  if (what.root == comm.rank && are_aliased(what.send, what.receive)) refuse_alias(what.send);
  return nullptr;
}

restated restate(const comm_state& comm, const allreduce& what) {
  if (!are_aliased(what.send, what.receive)) return nullptr;
  return with_in_place(comm, what, what.send.count() == 1, what.send, &allreduce::send);
}

restated restate(const comm_state& comm, const reduce_scatter& what) {
  if (what.in_place || !are_aliased(what.send, what.receive)) return nullptr;
  return with_in_place<reduce_scatter, buffer>(comm, what, true, what.send, nullptr);
}

restated restate(const comm_state& comm, const scan& what) {
  if (!are_aliased(what.send, what.receive)) return nullptr;
  return with_in_place(comm, what, true, what.send, &scan::send);
}

bool is_empty(const buffer& data) noexcept { return data.size == 0; }
bool is_empty(const blocks& all) noexcept { return all.equal() && all[0].size == 0; }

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

restated check_arguments(const comm_state& comm, const description& what) {
  return std::visit(
      [&comm](const auto& described) {
        check(comm, described);
        if constexpr (requires { described.operation; }) {
          prepare_kernels_for(described.send);
          prepare_kernels_for(described.receive);
        }
        return restate(comm, described);
      },
      what);
}

// A rank of an intercommunicator may not know the size, and neighbours may differ in it.
bool is_empty(const comm_state& comm, const description& what) noexcept {
  return std::visit(
      [&comm](const auto& call) {
        if constexpr (requires { call.varying; }) {
          if (call.varying) return false;
        }
        if constexpr (requires { call.data; }) {
          return is_empty(call.data) && !comm.is_inter();
        } else if constexpr (requires { call.in_place; }) {
          return is_empty(call.send) && is_empty(call.receive) && !comm.is_inter();
        }
        return false;
      },
      what);
}

bool has_spare_room(const description& what, int rank, int from, std::size_t room) noexcept {
  return std::visit(
      [=]<class Call>(const Call& call) {
        if constexpr (std::is_same_v<Call, scatter>) {
          return call.spare_room && from == call.root && room == call.receive.size;
        } else if constexpr (std::is_same_v<Call, gather>) {
          return call.spare_room && rank == call.root && room == call.receive[from].size;
        } else if constexpr (std::is_same_v<Call, allgather> || std::is_same_v<Call, alltoall>) {
          return call.spare_room && room == call.receive[from].size;
        } else if constexpr (requires { call.spare_room; }) {
          return call.spare_room;  // Neighbours send directly.
        }
        return false;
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
