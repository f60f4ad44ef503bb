// Keeps each rank's latest state, and asks all ranks again when all seem stuck.
#include "launch/reports/inquiry.hpp"

#include <string_view>
#include <utility>

#include "mpixx/core/base/strings.hpp"

namespace mpixx::launch {

bool inquiry::hear(int rank, const detail::pmi_message& state) {
  rank_state& heard = ranks_[rank];
  heard.listens = true;
  has_network_ = has_network_ || state.find("network") == "1";
  const std::uint64_t stamp = state.large_number("stamp");
  const std::uint64_t balance = state.large_number("balance");
  const bool changed = stamp != heard.stamp || balance != heard.balance;
  if (changed) {
    set_stamp(heard, stamp);
    balance_ += balance - std::exchange(heard.balance, balance);
  }
  bool is_fresh = false;
  if (const auto doing = state.find("doing")) {
    is_fresh = std::exchange(heard.asked_in, std::nullopt) == round_;
    activity& said =
        heard.answer.emplace(detail::from_hex(*doing), detail::from_hex(state.at("detail")));
    for (const std::string_view each : detail::parts_of(state.at("awaits"), ',')) {
      const int other = detail::parse_integer(each).value_or(-1);
      if (other >= 0 && std::cmp_less(other, ranks_.size())) said.awaited.push_back(other);
    }
  }
  if (!all_seem_stuck()) return false;
  if (changed) {
    for (int each = 0; std::cmp_less(each, ranks_.size()); ++each) ask(each);
  } else if (!is_fresh) {
    ask(rank);
  } else if (std::exchange(heard.confirmed_in, round_) != round_) {
    return ++confirmed_ == stuck_;
  }
  return false;
}

void inquiry::set_stamp(rank_state& of, std::uint64_t stamp) noexcept {
  stuck_ += (stamp != 0 ? 1 : 0) - (std::exchange(of.stamp, stamp) != 0 ? 1 : 0);
  ++round_;
  confirmed_ = 0;
}

bool inquiry::all_seem_stuck() const noexcept {
  return stuck_ != 0 && stuck_ + exited_ == ranks_.size() &&
         (balance_ == 0 || (exited_ != 0 && !has_network_));
}

void inquiry::note_exit(int rank) {
  rank_state& gone = ranks_[rank];
  ++exited_;
  gone.listens = false;
  gone.answer.reset();
  set_stamp(gone, 0);
  if (all_seem_stuck()) ask_all();
}

void inquiry::note_failure(int rank) {
  balance_ -= std::exchange(ranks_[rank].balance, 0);
  note_exit(rank);
}

void inquiry::ask_all() {
  // A deadlock's report needs every answer, so a sweep starts again.
  ++round_;
  confirmed_ = 0;
  for (int rank = 0; std::cmp_less(rank, ranks_.size()); ++rank) {
    ranks_[rank].answer.reset();
    ask(rank);
  }
}

void inquiry::ask(int rank) {
  rank_state& asked = ranks_[rank];
  if (!asked.listens || asked.asked_in) return;
  asked.asked_in = round_;
  ask_(rank);
}

}  // namespace mpixx::launch
