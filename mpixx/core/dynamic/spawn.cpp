// Starts jobs and meets them, and passes their failures on to this one.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <list>
#include <mutex>
#include <optional>
#include <thread>

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/base/settings.hpp"
#include "mpixx/core/boot/job.hpp"
#include "mpixx/core/boot/wire/port.hpp"
#include "mpixx/core/comm/runtime.hpp"
#include "mpixx/core/dynamic/dynamic.hpp"

namespace mpixx::detail {
namespace {

struct child_job {
  std::shared_ptr<listening_port> port;
  std::optional<std::uint32_t> id;  ///< The id is known once the job has connected.
  std::optional<spawn_outcome> outcome;
  library_thread server;
};

struct registry {
  std::mutex mutex;  ///< The mutex guards the registry and each child.
  std::list<std::shared_ptr<child_job>> children;
  int first_failure = 0;
};

/// The registry is never destroyed, because spawned jobs are awaited at exit.
registry& state() {
  static auto* const instance = new registry;
  return *instance;
}

/// Ends this job too if a child that is still connected has failed, unless this job survives
/// failures. The caller has locked the registry.
void propagate_failure(const child_job& child) {
  if (!child.id || !child.outcome) return;
  if (state().first_failure == 0) state().first_failure = child.outcome->status;
  if (!child.outcome->failure || runtime::current()->processes().survives()) return;
  if (job_ties::exist_to(*child.id)) runtime::abort(child.outcome->status);
}

void start_child(const std::shared_ptr<child_job>& child, std::span<const program> programs) {
  if (programs.empty()) fail(errc::arg, "there is no program to spawn");
  for (const program& each : programs) {
    if (each.ranks < 1) fail(errc::arg, "maxprocs is {}, but must be 1 or more", each.ranks);
  }
  child->port = std::make_shared<listening_port>(std::ranges::any_of(
      programs, [](const program& each) { return each.hints.get("host").has_value(); }));
  std::fflush(stdout);
  const std::scoped_lock held{state().mutex};
  std::erase_if(state().children, [](const auto& each) {
    if (each->outcome) each->server.join();
    return each->outcome.has_value();
  });
  child->server = start_job(runtime::current()->processes(), programs, child->port->name(),
                            [&ended = *child](const spawn_outcome& outcome) {
                              const std::scoped_lock held{state().mutex};
                              ended.outcome = outcome;
                              if (ended.port) ended.port->close();
                              propagate_failure(ended);
                            });
  state().children.push_back(child);
}

descriptor await_child(child_job& child) try { return child.port->accept(); } catch (const error&) {
  const std::scoped_lock held{state().mutex};
  if (!child.outcome) throw;
  fail(child.outcome->has_died ? errc::proc_failed : errc::spawn, "the new job did not start: {}",
       child.outcome->failure.value_or("its processes exited without calling MPI_Init"));
}

}  // namespace

std::shared_ptr<comm_state> spawn(comm_state& comm, int root,
                                  std::span<const program> programs) try {
  std::shared_ptr<child_job> child;
  descriptor socket;
  std::shared_ptr<comm_state> made;
  try {
    made = meet_on_socket(comm, root, [&] {
      child = std::make_shared<child_job>();
      start_child(child, programs);
      return (socket = await_child(*child)).get();
    });
  } catch (const error&) {
    // A job that has yet to call would otherwise wait to be accepted.
    const std::scoped_lock held{state().mutex};
    if (child) child->port.reset();
    throw;
  }
  if (child) {
    const std::scoped_lock held{state().mutex};
    child->port.reset();
    child->id = made->remote.member(0).job;
    propagate_failure(*child);
  }
  return made;
} catch (const error& problem) {
  if (problem.error_class() != errc::port) throw;
  fail(errc::spawn, "the new job ended while it was starting: {}", problem.what());
}

std::shared_ptr<comm_state> meet_parents(comm_state& world) {
  const char* const variable = std::getenv(parent_port_variable);
  if (variable == nullptr) return nullptr;
  const std::string port = variable;
  // The variable is removed, so that a program that this process starts does not connect to the
  // parents.
  ::unsetenv(parent_port_variable);
  try {
    auto made = connect(world, 0, port, {});
    made->name = "MPI_COMM_PARENT";
    return made;
  } catch (const error& problem) {
    // The parents report the failure, and may try again. A job starts whole or not at all.
    const errc cause = problem.error_class();
    job& own = runtime::current()->processes();
    if (!own.survives() || (cause != errc::port && cause != errc::proc_failed)) throw;
    own.tell("cmd=stranded");
    own.abort(1);
  }
}

int await_spawned_jobs() {
  std::unique_lock held{state().mutex};
  const auto children = std::exchange(state().children, {});
  held.unlock();
  for (const auto& each : children) each->server.join();
  return state().first_failure;
}

int universe_size(const comm_state& world) {
  const setting chosen{"MPIXX_UNIVERSE_SIZE"};
  // Programs take a universe that the job fills to mean that spawning would fail, and it does not.
  const std::size_t usual = std::max(std::thread::hardware_concurrency(), world.size() + 1U);
  const std::size_t size = chosen.text() == "processors" ? usual : chosen.number();
  return static_cast<int>(std::clamp<std::size_t>(size, world.size(), INT32_MAX));
}

}  // namespace mpixx::detail
