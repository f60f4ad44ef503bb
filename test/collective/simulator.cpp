// A `Comm` whose messages are copies within one process.
#include "test/collective/simulator.hpp"

#include <algorithm>
#include <array>
#include <coroutine>
#include <deque>
#include <list>
#include <random>
#include <unordered_map>
#include <utility>

#include "mpixx/core/collective/algorithms/selection.hpp"

namespace mpixx::test {
namespace {

using namespace detail;
using namespace detail::collective;

class simulated_comm;

/// A send or a receive that has not met its counterpart.
struct transfer {
  simulated_comm* waiter;  ///< Null for an eager send, whose data is `copied`.
  bool is_send;
  buffer data;
  combination how{};
  int round = 0;
  std::vector<std::byte> copied{};
};

struct network {
  const machine& where;
  std::unordered_map<std::uint64_t, std::list<transfer>> unmatched{};
  std::vector<simulated_comm*> runnable{};
  std::size_t between_hosts = 0;
  std::size_t crossings = 0;
};

std::vector<std::byte> packed(const buffer& data) {
  std::vector<std::byte> bytes(data.size);
  pack(data, 0, bytes);
  return bytes;
}

class simulated_comm : public algorithm_comm {
 public:
  simulated_comm(network& wires, int index)
      : algorithm_comm{team_at(wires.where, index), wires.where.limits},
        wires_{wires},
        first_{index - rank},
        remote_first_{is_inter && first_ == 0 ? size : 0} {}

  bool send(int to, const buffer& data) { return send_to(first_ + checked(to, size), data); }
  bool send_remote(int to, const buffer& data) {
    return send_to(remote_first_ + checked(to, remote_size), data);
  }
  void receive(int from, const buffer& data, const combination& how = {}) {
    start(first_ + checked(from, size), first_ + rank, {this, false, data, how});
  }
  void receive_remote(int from, const buffer& data) {
    start(remote_first_ + checked(from, remote_size), first_ + rank, {this, false, data});
  }

  bool round_complete() noexcept {
    if (pending_ == 0) round = latest_heard_;
    return pending_ == 0;
  }
  void resume_when_complete(std::coroutine_handle<> rest) noexcept { suspended_ = rest; }
  [[nodiscard]] shared_node_map nodes() const { return wires_.where.hosts; }
  [[nodiscard]] neighborhood neighbors() const noexcept {
    return {.sources = ring_, .destinations = ring_, .cartesian = true};
  }

  /// Starts the algorithm, or resumes it.
  void run(const description& what) {
    if (round_complete() && suspended_) {
      std::exchange(suspended_, {}).resume();
    } else {
      algorithm_ = perform_described(*this, what);
      started_ = true;
    }
  }

  [[nodiscard]] int index() const noexcept { return first_ + rank; }
  [[nodiscard]] errc outcome() const {
    if (!started_ || !algorithm_.done() || pending_ != 0) return errc::pending;
    try {
      algorithm_.await_resume();
      check();
    } catch (const error& problem) {
      return problem.error_class();
    }
    return errc::success;
  }

  int round = 0;
  std::size_t sent = 0;
  int messages = 0;

 private:
  static team team_at(const machine& where, int index) {
    const bool second = index >= where.size;
    const bool is_inter = where.second_size != 0;
    return {.rank = second ? index - where.size : index,
            .size = second ? where.second_size : where.size,
            .remote_size = is_inter && !second ? where.second_size : where.size,
            .is_inter = is_inter,
            .oversubscribed = where.oversubscribed};
  }

  static int checked(int other, int ranks) {
    if (other < 0 || other >= ranks) throw error{errc::rank, "an algorithm named no rank"};
    return other;
  }

  bool send_to(int to, const buffer& data) {
    transfer message{this, true, failed() ? buffer{} : data, {}, round + 1};
    sent += data.size;
    if (const auto& hosts = wires_.where.hosts;
        hosts && hosts->node_of[to] != hosts->node_of[rank]) {
      wires_.between_hosts += data.size;
      ++wires_.crossings;
    }
    if (wires_.where.eager) {
      message.waiter = nullptr;
      message.copied = packed(message.data);
    }
    start(first_ + rank, to, std::move(message));
    return wires_.where.eager;
  }

  void start(std::uint64_t from, std::uint64_t to, transfer started) {
    ++messages;
    if (started.waiter != nullptr) ++pending_;
    const auto found = wires_.unmatched.try_emplace(from << 32 | to).first;
    std::list<transfer>& waiting = found->second;
    if (waiting.empty() || waiting.front().is_send == started.is_send) {
      waiting.push_back(std::move(started));
      return;
    }
    started.is_send ? deliver(started, waiting.front()) : deliver(waiting.front(), started);
    waiting.pop_front();
    if (waiting.empty()) wires_.unmatched.erase(found);
  }

  static void deliver(transfer& message, const transfer& receive) {
    if (message.waiter != nullptr) message.copied = packed(message.data);
    const std::byte* bytes = message.copied.data();
    const combination& how = receive.how;
    simulated_comm& receiver = *receive.waiter;
    if (message.copied.size() != receive.data.size) {
      receiver.note_mismatch(0, message.copied.size(), receive.data.size);
    } else if (how.kernel == nullptr) {
      unpack(message.copied, receive.data, 0);
    } else {
      how.kernel(how.operand_is_left ? how.operand : bytes,
                 how.operand_is_left ? bytes : how.operand, receive.data.first(),
                 receive.data.size / how.element_size);
    }
    receiver.latest_heard_ = std::max(receiver.latest_heard_, message.round);
    receiver.transfer_completed();
    if (message.waiter != nullptr) message.waiter->transfer_completed();
  }

  void transfer_completed() {
    if (--pending_ == 0 && suspended_) wires_.runnable.push_back(this);
  }

  network& wires_;
  int first_;
  int remote_first_;
  std::array<int, 2> ring_{ahead(-1), ahead(1)};
  int pending_ = 0;
  int latest_heard_ = 0;
  bool started_ = false;
  std::coroutine_handle<> suspended_;
  coroutine algorithm_;
};

}  // namespace

simulation simulate(const machine& where, const std::vector<description>& calls, int absent) {
  network wires{where};
  std::deque<simulated_comm> comms;
  for (int index = 0; index < std::ssize(calls); ++index) {
    comms.emplace_back(wires, index);
    if (index < std::ssize(calls) - absent) wires.runnable.push_back(&comms.back());
  }
  std::minstd_rand random{where.seed + 1};
  while (!wires.runnable.empty()) {
    std::swap(wires.runnable[random() % wires.runnable.size()], wires.runnable.back());
    simulated_comm& comm = *wires.runnable.back();
    wires.runnable.pop_back();
    comm.run(calls[comm.index()]);
  }
  simulation result;
  result.between_hosts = wires.between_hosts;
  result.crossings = wires.crossings;
  for (const simulated_comm& comm : comms) {
    result.outcomes.push_back(comm.outcome());
    result.rounds = std::max(result.rounds, comm.round);
    result.most_sent = std::max(result.most_sent, comm.sent);
    result.most_messages = std::max(result.most_messages, comm.messages);
  }
  result.finished =
      wires.unmatched.empty() && std::ranges::count(result.outcomes, errc::pending) == 0;
  return result;
}

}  // namespace mpixx::test
