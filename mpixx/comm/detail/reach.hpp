// The ranks that an allgather or an all-to-all reaches: all of them, or the neighbours.
#pragma once

#include <cstddef>
#include <span>

#include "mpixx/comm/detail/encoded_call.hpp"
#include "mpixx/comm/detail/results.hpp"

namespace mpixx::detail {

// A rank's neighbours, in the order of a collective's parts. These refuse a communicator that has
// no topology.
std::span<const int> sources_of(const comm_state& comm);
std::span<const int> destinations_of(const comm_state& comm);

struct every_rank {
  using allgather = collective::allgather;
  using alltoall = collective::alltoall;
  static constexpr pattern nested_allgather = pattern::allgather;
  static constexpr pattern nested_alltoall = pattern::alltoall;

  static std::size_t sources(const comm_state& comm) noexcept { return ranks_addressed(comm); }
  static std::size_t destinations(const comm_state& comm) noexcept { return ranks_addressed(comm); }
};

struct neighbors {
  using allgather = collective::neighbor_allgather;
  using alltoall = collective::neighbor_alltoall;
  static constexpr pattern nested_allgather = pattern::neighbor_allgather;
  static constexpr pattern nested_alltoall = pattern::neighbor_alltoall;

  static std::size_t sources(const comm_state& comm) { return sources_of(comm).size(); }
  static std::size_t destinations(const comm_state& comm) { return destinations_of(comm).size(); }
};

/// Notes in a description whether it is in place, which a neighbourhood's cannot be.
template <class Result, class Description>
Description placed(Description what) {
  if constexpr (requires { what.in_place; }) {
    what.in_place = is_in_place<Result>;
  } else {
    check_not_in_place<Result>();
  }
  return what;
}

}  // namespace mpixx::detail
