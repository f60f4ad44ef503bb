// What the multi-rank tests share.
#pragma once

#include <memory>

#include "mpixx/core/comm/runtime.hpp"
#include "mpixx/core/constructors/constructors.hpp"
#include "mpixx/error.hpp"

namespace mpixx::test {

inline detail::comm_state& world() { return *detail::runtime::current()->world(); }

/// An intercommunicator between the first `lower` ranks of the world and the rest.
inline std::shared_ptr<detail::comm_state> divided_world(int lower) {
  const bool is_lower = world().rank < lower;
  const auto half = split(world(), is_lower ? 0 : 1, 0);
  return create_inter(*half, 0, &world(), is_lower ? lower : 0, 7);
}

template <class Call>
errc outcome_of(Call call) {
  try {
    call();
  } catch (const error& problem) {
    return problem.error_class();
  }
  return errc::success;
}

}  // namespace mpixx::test
