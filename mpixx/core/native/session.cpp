// Opens and closes sessions.
#include "mpixx/comm/session.hpp"

#include <atomic>
#include <exception>
#include <mutex>

#include "mpixx/async/detail/event_loop.hpp"
#include "mpixx/core/boot/job.hpp"
#include "mpixx/core/comm/session_state.hpp"
#include "mpixx/core/constructors/constructors.hpp"
#include "mpixx/core/dynamic/dynamic.hpp"
#include "mpixx/core/engine/lane.hpp"
#include "mpixx/core/native/session_observer.hpp"

namespace mpixx {
namespace {

/// Uses of the runtime that exceptions left open. The next session to close closes them too.
constinit std::atomic<int> abandoned = 0;

/// The mutex is recursive, since the observer runs the program's callbacks.
std::recursive_mutex observer_guard;
constinit detail::session_observer observer{[](thread_level) {}, [] {}};
constinit int open_sessions = 0;
constinit thread_level highest_level = thread_level::single;

}  // namespace

void detail::observe_sessions(session_observer chosen) {
  const std::scoped_lock held{observer_guard};
  observer = chosen;
  for (int each = 0; each < open_sessions; ++each) observer.opened(highest_level);
}

session::session(thread_level level)
    : runtime_{detail::runtime::acquire(level)},
      level_{level},
      exceptions_at_start_{std::uncaught_exceptions()} {
  const std::scoped_lock held{observer_guard};
  observer.opened(level);
  ++open_sessions;
  highest_level = std::max(highest_level, level);
}

session::~session() {
  if (std::uncaught_exceptions() > exceptions_at_start_) {
    ++abandoned;
    return;
  }
  for (int uses = 1 + abandoned.exchange(0); uses != 0; --uses) {
    try {
      const std::scoped_lock held{observer_guard};
      observer.closing();
      --open_sessions;
    } catch (const std::exception& problem) {
      runtime_.main_lane().end_job(problem);
    }
    runtime_.release();
  }
}

communicator session::world() const noexcept { return communicator{runtime_.world()}; }

communicator session::self() const noexcept { return communicator{runtime_.self()}; }

communicator session::parent() const { return communicator{runtime_.parents}; }

int session::universe_size() const { return detail::universe_size(*runtime_.world()); }

int session::program_number() const { return runtime_.processes().program_number(); }

std::span<const std::string_view> session::process_sets() const noexcept {
  return detail::process_sets();
}

group session::members_of(std::string_view process_set) const {
  return detail::members_of(runtime_, process_set);
}

communicator session::create(const group& members, std::string_view name, info hints) const {
  const detail::observed_call seen{"session::create"};
  return communicator{
      detail::create_from_group(runtime_.main_lane(), members, name, std::move(hints))};
}

communicator session::create_inter(const group& local, const group& remote,
                                   std::string_view name) const {
  const detail::observed_call seen{"session::create_inter"};
  return communicator{
      detail::create_inter_from_groups(runtime_.main_lane(), local, 0, remote, 0, name)};
}

std::size_t session::run() const { return detail::event_loop::run(runtime_.main_lane()); }

}  // namespace mpixx
