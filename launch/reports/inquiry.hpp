// Asks ranks what they are doing, and decides from what they say whether the job is in deadlock.
//
//   rank      cmd=state stamp=S balance=B    it listens; unless S is 0, it has been stuck for long
//   launcher  cmd=inquire                    never while an earlier one is unanswered
//   rank      the same with doing=, detail= and awaits=, from a poll that followed the inquiry
//
// Once every rank has said that it is stuck, and the balances show that every packet has arrived,
// all are asked. If each answers with the stamp that it had, then at the moment of asking none
// could go on, and nothing was on its way. A rank that computes, or is stopped, does not answer.
//
// A rank that has exited counts as stuck, and is not asked. It never reads what is sent to it, so
// from then on the balances count only if a rank has said `network=1`. The survivors of a
// failed rank leave it out of their balances, and they read their notices before they answer.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "launch/reports/reports.hpp"
#include "mpixx/core/boot/wire/protocol.hpp"

namespace mpixx::launch {

/// This class knows nothing of sockets or time.
class inquiry {
 public:
  inquiry(int ranks, std::function<void(int rank)> ask) : ranks_(ranks), ask_{std::move(ask)} {}

  /// Takes a `state` line, and says whether that proves a deadlock.
  bool hear(int rank, const detail::pmi_message& state);
  void note_exit(int rank);
  /// Takes the exit of a rank whose failure the others have been told of.
  void note_failure(int rank);
  /// Forgets the answers, and asks for new ones.
  void ask_all();
  [[nodiscard]] const std::optional<activity>& answer_of(int rank) const {
    return ranks_[rank].answer;
  }
  [[nodiscard]] bool listens(int rank) const { return ranks_[rank].listens; }

 private:
  struct rank_state {
    bool listens = false;
    std::uint64_t stamp = 0;
    std::uint64_t balance = 0;
    std::optional<std::uint64_t> asked_in;  ///< This is the round of the rank's unanswered inquiry.
    std::uint64_t confirmed_in = 0;
    std::optional<activity> answer;
  };

  void ask(int rank);
  void set_stamp(rank_state& of, std::uint64_t stamp) noexcept;
  [[nodiscard]] bool all_seem_stuck() const noexcept;

  std::vector<rank_state> ranks_;
  std::function<void(int)> ask_;
  std::size_t stuck_ = 0;
  std::size_t exited_ = 0;
  bool has_network_ = false;
  std::uint64_t balance_ = 0;
  std::uint64_t round_ = 0;  ///< Each change of a stamp begins another round.
  std::size_t confirmed_ = 0;
};

}  // namespace mpixx::launch
