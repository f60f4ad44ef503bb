// Runs agreements and revocations for any number of ranks in one process, while ranks fail.
//
// A seed orders the ranks' starts, the notes of different pairs, and each rank's news of each
// failure. A rank may fail before any of its actions, and each note of its that is still under way
// may then be lost, with those after it.
#pragma once

#include <coroutine>
#include <deque>
#include <list>
#include <map>
#include <optional>
#include <random>
#include <vector>

#include "mpixx/core/fault/agreement.hpp"
#include "mpixx/core/fault/revocation.hpp"

namespace mpixx::test {

using detail::fault::ballot;
using detail::fault::note;
using detail::fault::rank_set;

struct failure_plan {
  int size = 1;
  std::uint32_t seed = 0;
  /// Each of these ranks fails in place of its action with that number. Its start, each send, each
  /// round and its return are actions.
  std::map<int, int> deaths{};
  /// Unless this is empty, the ranks in it revoke, and nobody agrees.
  rank_set revokers{};
  rank_set absent{};  ///< These have freed the communicator, or have failed to make it.
  bool may_lack_members = false;
  /// Everything happens in the order in which it became possible, so that rounds can be counted.
  bool is_in_step = false;
};

class failure_simulator {
 public:
  /// The `Comm` of a rank, and what the owner of its algorithm does.
  class process {
   public:
    process(failure_simulator& world, int own) : rank{own}, size{world.plan_.size}, world_{world} {}

    void send(int to, note said) {
      if (!act()) return;
      said.from = rank;
      ++sent;
      world_.post(to, std::move(said), round + 1);
    }
    std::optional<note> take() {
      if (inbox_.empty()) return std::nullopt;
      std::optional<note> oldest = std::move(inbox_.front());
      inbox_.pop_front();
      return oldest;
    }
    [[nodiscard]] const rank_set& failed() const { return failed_; }
    static bool round_complete() { return false; }
    void resume_when_complete(std::coroutine_handle<> rest) { suspended_ = rest; }
    static void end_round() {}

    [[nodiscard]] bool is_running() const { return !algorithm_.done(); }
    [[nodiscard]] static int flag_of(int rank) { return ~(1 << rank % 31); }

    const int rank;
    const int size;
    bool is_dead = false;
    bool is_revoked = false;
    int actions = 0;
    int sent = 0;
    int round = 0;            ///< The longest chain of notes that has led here.
    int round_of_result = 0;  ///< That chain, when the rank decided or heard of the revocation.
    std::optional<ballot> decision;
    rank_set failed_at_start;

   private:
    friend class failure_simulator;

    /// Says whether the rank lives to do its next action.
    bool act() {
      const auto fate = world_.plan_.deaths.find(rank);
      if (!is_dead && fate != world_.plan_.deaths.end() && fate->second == actions)
        world_.kill(*this);
      actions += is_dead ? 0 : 1;
      return !is_dead;
    }

    void start() {
      if (!act()) return;
      has_started_ = true;
      if (!world_.plan_.revokers.empty()) {
        if (detail::fault::contains(world_.plan_.revokers, rank)) revoke();
        return;
      }
      if (detail::fault::contains(world_.plan_.absent, rank)) {
        while (const auto early = take()) {
          if (early->what != note::kind::forget) send(early->from, {note::kind::forget});
        }
        return;
      }
      failed_at_start = failed_;
      const ballot own{.flags = {flag_of(rank), ~0}, .members = {{rank, 0, 0, 0}}};
      algorithm_ = detail::fault::agree(
          *this, own,
          [this](const ballot* result) {
            if (!act() || result == nullptr) return;
            decision = *result;
            round_of_result = round;
          },
          world_.plan_.may_lack_members);
    }

    void revoke() {
      if (std::exchange(is_revoked, true)) return;
      round_of_result = round;
      spread();
    }
    void spread() {
      inbox_.clear();
      suspended_ = {};
      algorithm_ = detail::fault::spread_revocation(*this);
    }

    void resume() {
      if (suspended_) std::exchange(suspended_, {}).resume();
    }

    void hear(note heard) {
      if (!act()) return;
      if (heard.what == note::kind::revoke) {
        const bool is_absent = detail::fault::contains(world_.plan_.absent, rank);
        if (!is_absent) revoke();
        send(heard.from, {is_absent ? note::kind::absent : note::kind::revoked});
      } else if (!has_started_ || is_running()) {
        inbox_.push_back(std::move(heard));
        resume();
      } else if (world_.plan_.revokers.empty() && heard.what != note::kind::forget) {
        send(heard.from, {note::kind::forget});
      }
    }

    void hear_of_failure(int other) {
      if (!act()) return;
      failed_.insert(std::ranges::upper_bound(failed_, other), other);
      is_revoked ? spread() : resume();
    }

    failure_simulator& world_;
    bool has_started_ = false;
    rank_set failed_;
    std::deque<note> inbox_;
    std::coroutine_handle<> suspended_;
    detail::collective::coroutine algorithm_;
  };

  /// Runs until nothing is under way.
  explicit failure_simulator(failure_plan plan) : plan_{std::move(plan)}, random_{plan_.seed + 1} {
    for (int rank = 0; rank < plan_.size; ++rank) {
      ranks.emplace_back(*this, rank);
      events_.push_back({event::start, rank, rank});
    }
    while (!events_.empty()) {
      if (!plan_.is_in_step) std::swap(events_[random_() % events_.size()], events_.front());
      const event next = events_.front();
      events_.pop_front();
      happen(next);
    }
  }

  std::deque<process> ranks;

 private:
  struct event {
    enum kind : std::uint8_t { start, arrival, news } what;
    int from;
    int to;
  };
  struct note_under_way {
    note said;
    int round;
  };

  void post(int to, note said, int round) {
    events_.push_back({event::arrival, said.from, to});
    wires_[{said.from, to}].push_back({std::move(said), round});
  }

  void kill(process& victim) {
    victim.is_dead = true;
    for (auto wire = wires_.lower_bound({victim.rank, 0});
         wire != wires_.end() && wire->first.first == victim.rank; ++wire) {
      for (auto lost = random_() % (wire->second.size() + 1); lost != 0; --lost)
        wire->second.pop_back();
    }
    for (int rank = 0; rank < plan_.size; ++rank)
      events_.push_back({event::news, victim.rank, rank});
  }

  void happen(const event& next) {
    process& target = ranks[next.to];
    if (next.what == event::start) return target.start();
    if (next.what == event::news) return target.hear_of_failure(next.from);
    const auto wire = wires_.find({next.from, next.to});
    if (wire == wires_.end() || wire->second.empty()) return;
    note_under_way oldest = std::move(wire->second.front());
    wire->second.pop_front();
    if (wire->second.empty()) wires_.erase(wire);
    target.round = std::max(target.round, oldest.round);
    target.hear(std::move(oldest.said));
  }

  failure_plan plan_;
  std::minstd_rand random_;
  std::deque<event> events_;
  std::map<std::pair<int, int>, std::list<note_under_way>> wires_;
};

}  // namespace mpixx::test
