// Throws the errors for an invalid rank or tag.
#include "mpixx/core/p2p/addressing.hpp"

#include "mpixx/comm/detail/point_to_point.hpp"
#include "mpixx/core/base/fail.hpp"

namespace mpixx::detail {
namespace {

[[noreturn]] void fail_rank(const comm_state& comm, std::string_view role, int rank) {
  fail(errc::rank, "invalid {} rank {}: {}{} has ranks 0 to {}", role, rank,
       comm.is_inter() ? "the remote group of " : "",
       comm.name.empty() ? "the communicator" : comm.name, comm.remote.size() - 1);
}

}  // namespace

void fail_destination(const comm_state& comm, int to, int tag) {
  if (!is_rank_of(comm, to) && to != proc_null) fail_rank(comm, "destination", to);
  fail(errc::tag, "invalid tag {}: a send's tag is from 0 to {}{}", tag, largest_tag,
       tag == any_tag ? "\n  MPI_ANY_TAG is for receives only" : "");
}

void fail_source(const comm_state& comm, int from, int tag) {
  if (tag >= 0 || tag == any_tag) fail_rank(comm, "source", from);
  fail(errc::tag, "invalid tag {}: a receive's tag is from 0 to {}, or MPI_ANY_TAG", tag,
       largest_tag);
}

}  // namespace mpixx::detail
