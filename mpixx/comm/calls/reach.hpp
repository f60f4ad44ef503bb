// Whom an allgather or an all-to-all reaches. Each is written once, for both.
#pragma once

#include <cstddef>

#include "mpixx/comm/calls/results.hpp"
#include "mpixx/comm/neighbors.hpp"

namespace mpixx::detail {

struct every_rank {
  using allgather = collective::allgather;
  using alltoall = collective::alltoall;

  static std::size_t sources(const comm_state& comm) noexcept { return ranks_addressed(comm); }
  static std::size_t destinations(const comm_state& comm) noexcept { return ranks_addressed(comm); }
};

struct neighbors {
  using allgather = collective::neighbor_allgather;
  using alltoall = collective::neighbor_alltoall;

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
