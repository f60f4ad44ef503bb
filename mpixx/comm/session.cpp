// Opens and closes sessions.
#include "mpixx/comm/session.hpp"

#include <atomic>
#include <exception>

#include "mpixx/engine/event_loop.hpp"

namespace mpixx {
namespace {

/// Uses of the runtime that exceptions left open. The next session to close closes them too.
constinit std::atomic<int> abandoned = 0;

}  // namespace

session::session(thread_level level)
    : runtime_{detail::runtime::acquire(level)},
      level_{level},
      exceptions_at_start_{std::uncaught_exceptions()} {}

session::~session() {
  if (std::uncaught_exceptions() > exceptions_at_start_) {
    ++abandoned;
    return;
  }
  for (int uses = 1 + abandoned.exchange(0); uses != 0; --uses) runtime_.release(false);
}

std::size_t session::run() const { return detail::event_loop::run(runtime_.main_lane()); }

}  // namespace mpixx
