// Finds the other group's leader on a socket, and leaves the rest to `join_groups`.
#include "mpixx/core/dynamic/dynamic.hpp"

#include <sys/socket.h>

#include <algorithm>
#include <atomic>
#include <map>
#include <mutex>

#include "mpixx/comm/detail/collectives.hpp"
#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/base/settings.hpp"
#include "mpixx/core/boot/wire/channel.hpp"
#include "mpixx/core/boot/wire/network.hpp"
#include "mpixx/core/boot/wire/port.hpp"
#include "mpixx/core/boot/wire/protocol.hpp"
#include "mpixx/core/comm/runtime.hpp"
#include "mpixx/core/constructors/constructors.hpp"
#include "mpixx/core/engine/jobs/other_jobs.hpp"
#include "mpixx/core/engine/protocol/send.hpp"

namespace mpixx::detail {
namespace {

struct registry {
  std::mutex mutex;
  std::map<std::string, std::shared_ptr<listening_port>, std::less<>> ports;
};

/// The registry is never destroyed, because static destructors may close ports.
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

std::chrono::seconds timeout_in(const info& hints) {
  const auto given = hints.get("timeout");
  if (!given) {
    return std::chrono::seconds{
        std::min<std::size_t>(setting{"MPIXX_CONNECT_SECONDS"}.number(), INT32_MAX)};
  }
  const int seconds = parse_integer(*given).value_or(-1);
  if (seconds < 0) fail(errc::info_value, "the hint timeout is {:?}, not whole seconds", *given);
  return std::chrono::seconds{seconds};
}

/// Calls `reach` on a thread of its own, as `serve_during` would. The other group may never come,
/// so a failure in this one, or its revocation, interrupts the call.
int reach_unless_hindered(comm_state& comm, const std::function<int()>& reach) {
  lane& engine = comm.engine;
  const auto [trigger, interruption] = make_socket_pair("wait for the other group");
  int socket = -1;
  std::exception_ptr failure;
  std::atomic<bool> done = false;
  const auto call = [&, number = interruption.get()] {
    interrupting_socket = number;
    try {
      socket = reach();
    } catch (...) {
      failure = std::current_exception();
    }
    // Pairs with the acquire below.
    done.store(true, std::memory_order_release);
    engine.wake_waiters();
  };
  library_thread caller{"mpixx-blocking", thread_role::working, call};
  std::exception_ptr obstacle;
  {
    const std::scoped_lock held{engine};
    engine.wait_until([&, number = trigger.get()] {
      if (engine.faults != nullptr && !obstacle) {
        obstacle = engine.faults->obstacle_to_start(comm, comm.context.value());
        if (obstacle) ::shutdown(number, SHUT_WR);
      }
      return done.load(std::memory_order_acquire);
    });
  }
  caller.join();
  if (failure) std::rethrow_exception(obstacle ? obstacle : failure);
  return socket;
}

}  // namespace

std::shared_ptr<comm_state> meet_on_socket(comm_state& comm, int root,
                                           const std::function<int()>& reach, bool owns_socket) {
  check_intra(comm);
  collective::role_of(comm, root);
  int socket = -1;
  const bool survives = comm.engine.transports.survives();
  const auto swap = [&](std::string_view ours) {
    if (socket < 0 && survives) {
      socket = reach_unless_hindered(comm, reach);
      if (owns_socket) watch_for_silence(socket);
    }
    std::string theirs;
    try {
      comm.engine.serve_during([&] {
        if (socket < 0) socket = reach();
        theirs = exchange_messages(socket, ours);
      });
    } catch (const connection_ended&) {
      if (!survives) throw;
      fail(errc::proc_failed, "the other group's leader has failed, or has given up");
    }
    return theirs;
  };
  return join_groups({.local = comm, .leader = root, .swap = swap, .meet_on_first_swap = true});
}

std::string open_port() {
  const auto port = std::make_shared<listening_port>(true);
  const std::scoped_lock held{state().mutex};
  state().ports.emplace(port->name(), port);
  other_jobs::may_connect = true;
  return port->name();
}

void close_port(std::string_view port) {
  const auto found = find_port(port);
  found->close();
  const std::scoped_lock held{state().mutex};
  state().ports.erase(found->name());
  other_jobs::may_connect = !state().ports.empty();
}

std::shared_ptr<comm_state> accept(comm_state& comm, int root, std::string_view port) {
  descriptor socket;
  return meet_on_socket(comm, root, [&] { return (socket = find_port(port)->accept()).get(); });
}

std::shared_ptr<comm_state> connect(comm_state& comm, int root, std::string_view port,
                                    const info& hints) {
  descriptor socket;
  return meet_on_socket(comm, root,
                        [&] { return (socket = connect_to_port(port, timeout_in(hints))).get(); });
}

std::shared_ptr<comm_state> join(comm_state& self, int socket) {
  int type = 0;
  socklen_t size = sizeof type;
  if (::getsockopt(socket, SOL_SOCKET, SO_TYPE, &type, &size) != 0 || type != SOCK_STREAM) {
    fail(errc::arg, "the descriptor {} is no stream socket", socket);
  }
  // Threads may join at once, so each needs a communicator of its own.
  return meet_on_socket(
      *comm_state::make(self.engine, context_id{}, self.local), 0, [&] { return socket; }, false);
}

void disconnect(comm_state& comm) {
  runtime& core = *runtime::current();
  if (&comm == core.world().get() || &comm == core.self().get()) {
    fail(errc::comm, "{} cannot be disconnected", comm.name);
  }
  wait_for_detached(comm.engine, comm.context.value());
  try {
    if (comm.is_connected) collective::run(comm, collective::barrier{});
  } catch (const process_failure&) {  // NOLINT(bugprone-empty-catch): no more messages can come.
  }
  comm.ties.cut();
  if (comm.is_inter()) comm.local_half->ties.cut();
}

}  // namespace mpixx::detail
