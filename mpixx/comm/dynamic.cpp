// Finds the other group's leader on a socket, and leaves the rest to `join_groups`.
#include "mpixx/comm/dynamic.hpp"

#include <sys/socket.h>

#include <algorithm>
#include <cstdio>
#include <list>
#include <map>
#include <mutex>

#include "mpixx/base/fail.hpp"
#include "mpixx/base/settings.hpp"
#include "mpixx/boot/channel.hpp"
#include "mpixx/boot/port.hpp"
#include "mpixx/boot/protocol.hpp"
#include "mpixx/comm/collectives.hpp"
#include "mpixx/comm/constructors.hpp"
#include "mpixx/comm/runtime.hpp"
#include "mpixx/engine/send.hpp"

namespace mpixx::detail {
namespace {

struct child_job {
  std::shared_ptr<listening_port> port;
  std::optional<std::uint32_t> id;  ///< Once it has been met.
  std::optional<spawn_outcome> outcome;
  std::thread server;
};

struct registry {
  std::mutex mutex;  ///< Guards all of this.
  std::map<std::string, std::shared_ptr<listening_port>, std::less<>> ports;
  std::list<std::shared_ptr<child_job>> children;
  int first_failure = 0;
};

/// Never destroyed, because spawned jobs are awaited at exit.
registry& state() {
  static auto* const instance = new registry;
  return *instance;
}

std::shared_ptr<listening_port> find_port(std::string_view name) {
  const std::scoped_lock held{state().mutex};
  const auto found = state().ports.find(name);
  if (found == state().ports.end()) fail(errc::port, "this process has no open port {:?}", name);
  return found->second;
}

/// On the root, `reach` gives the socket to the other root. It may block.
std::shared_ptr<comm_state> meet(comm_state& comm, int root, const std::function<int()>& reach) {
  if (comm.is_inter()) fail(errc::comm, "this call needs an intracommunicator");
  collective::role_of(comm, root);
  int socket = -1;
  return join_groups({.local = comm, .leader = root, .swap = [&](std::string_view ours) {
                        std::string theirs;
                        comm.home.serve_during([&] {
                          if (socket < 0) socket = reach();
                          theirs = swap_messages(socket, ours);
                        });
                        return theirs;
                      }});
}

std::chrono::seconds patience_in(const info& hints) {
  const auto given = hints.get("timeout");
  if (!given) {
    return std::chrono::seconds{
        std::min<std::size_t>(setting{"MPIXX_CONNECT_SECONDS"}.number(), INT32_MAX)};
  }
  const int seconds = parse_integer(*given).value_or(-1);
  if (seconds < 0) fail(errc::info_value, "the hint timeout is {:?}, not whole seconds", *given);
  return std::chrono::seconds{seconds};
}

/// A failure of connected children ends this job too. The registry is locked.
void judge(const child_job& child) {
  if (!child.id || !child.outcome) return;
  if (state().first_failure == 0) state().first_failure = child.outcome->status;
  if (!child.outcome->failure) return;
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
                              judge(ended);
                            });
  state().children.push_back(child);
}

descriptor await_child(child_job& child) try { return child.port->accept(); } catch (const error&) {
  const std::scoped_lock held{state().mutex};
  if (!child.outcome) throw;
  fail(errc::spawn, "the new job did not start: {}",
       child.outcome->failure.value_or("its processes exited without calling MPI_Init"));
}

}  // namespace

std::string open_port() {
  const auto port = std::make_shared<listening_port>(true);
  const std::scoped_lock held{state().mutex};
  return state().ports.emplace(port->name(), port).first->first;
}

void close_port(std::string_view port) {
  const auto found = find_port(port);
  found->close();
  const std::scoped_lock held{state().mutex};
  state().ports.erase(found->name());
}

bool has_open_port() {
  const std::scoped_lock held{state().mutex};
  return !state().ports.empty();
}

std::shared_ptr<comm_state> accept(comm_state& comm, int root, std::string_view port) {
  descriptor socket;
  return meet(comm, root, [&] { return (socket = find_port(port)->accept()).get(); });
}

std::shared_ptr<comm_state> connect(comm_state& comm, int root, std::string_view port,
                                    const info& hints) {
  descriptor socket;
  return meet(comm, root,
              [&] { return (socket = connect_to_port(port, patience_in(hints))).get(); });
}

std::shared_ptr<comm_state> join(comm_state& self, int socket) {
  int type = 0;
  socklen_t size = sizeof type;
  if (::getsockopt(socket, SOL_SOCKET, SO_TYPE, &type, &size) != 0 || type != SOCK_STREAM) {
    fail(errc::arg, "the descriptor {} is no stream socket", socket);
  }
  // Threads may join at once, so each needs a communicator of its own.
  return meet(*comm_state::make(self.home, context_id{}, self.local), 0, [&] { return socket; });
}

void disconnect(comm_state& comm) {
  runtime& core = *runtime::current();
  if (&comm == core.world().get() || &comm == core.self().get()) {
    fail(errc::comm, "{} cannot be disconnected", comm.name);
  }
  wait_for_detached(comm.home, comm.context.value());
  collective::run(comm, collective::barrier{});
  comm.ties.cut();
  if (comm.is_inter()) comm.local_half->ties.cut();
}

std::shared_ptr<comm_state> spawn(comm_state& comm, int root,
                                  std::span<const program> programs) try {
  std::shared_ptr<child_job> child;
  descriptor socket;
  auto made = meet(comm, root, [&] {
    child = std::make_shared<child_job>();
    start_child(child, programs);
    return (socket = await_child(*child)).get();
  });
  if (child) {
    const std::scoped_lock held{state().mutex};
    child->port.reset();
    child->id = made->remote.member(0).job;
    judge(*child);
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
  ::unsetenv(parent_port_variable);  // What this process starts is no child of its parents.
  auto made = connect(world, 0, port, {});
  made->name = "MPI_COMM_PARENT";
  return made;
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
