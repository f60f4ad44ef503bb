// A request for work that the program does itself.
#pragma once

#include <functional>

#include "mpixx/comm/request.hpp"
#include "mpixx/core/engine/operation.hpp"

namespace mpixx::detail {

/// The callbacks run without the lane. An error that one throws comes out of the call that ran it.
struct generalized_callbacks {
  std::function<void(status&)> query;
  std::function<void()> free;
  std::function<void(bool complete)> cancel;
};

request start_generalized(generalized_callbacks callbacks);

/// Implements MPI_Grequest_complete for a request's `state()`, and deletes it if it was freed.
void complete_generalized(operation& started);

}  // namespace mpixx::detail
