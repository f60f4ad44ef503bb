// A request for work that the program does itself.
#pragma once

#include <functional>

#include "mpixx/comm/request.hpp"

namespace mpixx::detail {

/// Called without the lane. An error that one throws comes out of the call that ran it.
struct generalized_callbacks {
  std::function<void(status&)> query;
  std::function<void()> free;
  std::function<void(bool complete)> cancel;
};

request start_generalized(generalized_callbacks callbacks);

/// `started` is the `state()` of such a request. It may have been detached since: then this frees
/// it.
void complete_generalized(operation& started);

}  // namespace mpixx::detail
