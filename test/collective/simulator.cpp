// A `Comm` whose messages are copies within one process.
#include "test/collective/simulator.hpp"

#include <algorithm>
#include <array>
#include <catch2/catch_test_macros.hpp>
#include <coroutine>
#include <deque>
#include <list>
#include <random>
#include <unordered_map>
#include <utility>

#include "mpixx/core/collective/algorithms/selection.hpp"
#include "test/collective/simulated_memory.hpp"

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
  double arrival = 0;
  std::vector<std::byte> copied{};
};

struct network {
  const machine& where;
  cost_model model;
  simulated_memory::all_ranks memory{};
  std::unordered_map<std::uint64_t, std::list<transfer>> unmatched{};
  std::vector<simulated_comm*> runnable{};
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
        remote_first_{is_inter && first_ == 0 ? size : 0} {
    if (wires.memory.empty() || layout()->host_around(rank).size() == 1) return;
    memory_ = &wires.memory[rank];
    memory_->join(*layout(), rank);
    memory_->on_wake = [this] {
      if (!std::exchange(woken_, true)) wires_.runnable.push_back(this);
    };
  }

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
  [[nodiscard]] const hierarchy* layout() const { return wires_.where.layout.get(); }
  [[nodiscard]] shared_rounds* shared() const { return memory_; }
  [[nodiscard]] neighborhood neighbors() const noexcept {
    return {.sources = ring_, .destinations = ring_, .cartesian = true};
  }

  /// Starts the algorithm, or resumes it.
  void run(const description& what) {
    if (std::exchange(woken_, false)) {
      memory_->resume_if_complete();
    } else if (round_complete() && suspended_) {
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
    message.arrival = wires_.model.send(index(), to, data.size);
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
    receiver.wires_.model.receive(receiver.index(), message.arrival);
    receiver.latest_heard_ = std::max(receiver.latest_heard_, message.round);
    receiver.transfer_completed();
    if (message.waiter != nullptr) message.waiter->transfer_completed();
  }

  void transfer_completed() {
    if (--pending_ == 0 && suspended_) wires_.runnable.push_back(this);
  }

  network& wires_;
  simulated_memory* memory_ = nullptr;
  bool woken_ = false;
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
  network wires{where, {where.locations, calls.size()}};
  while (where.shares_memory && where.layout && wires.memory.size() < calls.size()) {
    wires.memory.emplace_back(wires.memory, wires.model);
  }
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
  static_cast<costs&>(result) = wires.model.total();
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

void machine::place(std::vector<location> ranks, bool crowded) {
  locations = std::move(ranks);
  auto made = std::make_shared<hierarchy>(locations, limits.few_ranks);
  made->oversubscribed = crowded;
  layout = std::move(made);
}

simulation run_and_check(const machine& where, const scenario& plan) {
  std::vector<prepared_call> prepared;
  std::vector<description> calls;
  prepared.reserve(where.size + where.second_size);
  calls.reserve(prepared.capacity());
  const bool is_inter = where.second_size != 0;
  for (int rank = 0; rank < where.size; ++rank) {
    prepared.push_back(
        prepare(plan, {rank, where.size, is_inter ? where.second_size : where.size, is_inter, 0}));
  }
  for (int rank = 0; rank < where.second_size; ++rank) {
    prepared.push_back(prepare(plan, {rank, where.second_size, where.size, true, 1}));
  }
  for (const prepared_call& call : prepared) calls.push_back(call.what);
  const simulation result = simulate(where, calls);
  CAPTURE(plan.describe(), where.size, where.second_size, where.oversubscribed, where.eager);
  REQUIRE(result.finished);
  REQUIRE(std::ranges::count(result.outcomes, errc::success) == std::ssize(calls));
  REQUIRE(std::ranges::all_of(prepared, [](const prepared_call& call) { return call.correct(); }));
  return result;
}

}  // namespace mpixx::test
