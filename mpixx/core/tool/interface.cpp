// Counts the users of MPI_T, and numbers its handles.
#include "mpixx/core/tool/interface.hpp"

#include <atomic>

#include "mpixx/core/engine/lane.hpp"
#include "mpixx/core/tool/events.hpp"
#include "mpixx/core/tool/variables.hpp"

namespace mpixx::detail::tool {
namespace {

constinit std::atomic<int> users = 0;

}  // namespace

void initialize() {
  // Counters, events and changed settings are all under the main lane's lock.
  side_lanes::route_all_through_main_lane();
  ++users;
}

void finalize() {
  if (users == 1) free_registrations();  // This is first, since callbacks may use MPI_T.
  if (--users == 0) free_variable_handles();
}

void require_initialized() {
  if (users <= 0) throw refusal{refusal::not_initialized};
}

handle new_handle() noexcept {
  static constinit std::atomic<handle> next = 0x1000;  // Above the ABIs' constants.
  return next++;
}

}  // namespace mpixx::detail::tool
