// One level of the hierarchy as a communicator, on which an intracommunicator's algorithm runs.
#pragma once

#include "mpixx/core/collective/algorithm_comm.hpp"
#include "mpixx/core/collective/hierarchy.hpp"

namespace mpixx::detail::collective {

template <class Whole>
class level_comm : public algorithm_comm {
 public:
  level_comm(Whole& whole, const level& members, bool crowded = false)
      : algorithm_comm{{}, whole.limits}, whole_{whole}, members_{members} {
    size = remote_size = static_cast<int>(members.lowest.size());
    rank = members.own;
    oversubscribed =
        crowded && size > 2 && static_cast<std::size_t>(size) <= limits.few_crowded_ranks;
  }

  bool send(int to, const buffer& data) {
    share_failure();
    return whole_.send(members_.rank_at(to), data);
  }
  void receive(int from, const buffer& data, const combination& how = {}) {
    whole_.receive(members_.rank_at(from), data, how);
  }
  // A level has one group, so the remote group is the local one.
  bool send_remote(int to, const buffer& data) { return send(to, data); }
  void receive_remote(int from, const buffer& data) { receive(from, data); }

  [[nodiscard]] bool arrives_in_packets(int from, std::size_t bytes) const noexcept {
    return whole_.arrives_in_packets(members_.rank_at(from), bytes);
  }
  bool round_complete() { return whole_.round_complete(); }
  void resume_when_complete(std::coroutine_handle<> rest) { whole_.resume_when_complete(rest); }
  void end_round() {
    share_failure();
    algorithm_comm::end_round();
    share_failure();
  }

  /// Runs an algorithm at this level, and waits for its transfers even if it throws.
  coroutine run(coroutine algorithm) {
    try {
      co_await algorithm;
    } catch (...) {
      note_failure(std::current_exception());
    }
    co_await end_of_round{*this};
  }

 private:
  void share_failure() noexcept {
    if (failed() == whole_.failed()) return;
    try {
      check();
      whole_.check();
    } catch (...) {
      note_failure(std::current_exception());
      whole_.note_failure(std::current_exception());
    }
  }

  Whole& whole_;
  level members_;
};

}  // namespace mpixx::detail::collective
