// Agreement among the survivors of any failures, in four waves over their tree.
//
// Votes go up, and the root's decision comes down; a rank's call returns there. The rest runs in
// the background: `decided` goes up, and `forget` comes down. Until then a rank keeps the decision,
// because others may need it after a failure.
//
// A rank whose parent fails tells the new one what it told the old one, or that it has decided. A
// root decides only after it has heard from all its children, and takes over a decision that one of
// them has. A decision spreads only from parents to children, and a failed parent's last notes are
// ignored. So if any survivor has a decision, every later root finds it.
//
// Once this has ended, its owner answers every note but `forget` with `forget`. So does a rank that
// lacks the communicator, which ends the agreement with no decision. Where there may be such ranks,
// parents send their children an inquiry, since they would otherwise only wait.
#pragma once

#include <set>
#include <utility>

#include "mpixx/core/collective/algorithm_comm.hpp"
#include "mpixx/core/collective/coroutine.hpp"
#include "mpixx/core/fault/note.hpp"
#include "mpixx/core/fault/survivor_tree.hpp"

namespace mpixx::detail::fault {

/// One rank's state in an agreement.
template <class Comm>
class voter {
 public:
  voter(Comm& comm, ballot own, bool may_lack_members)
      : comm_{comm}, value_{std::move(own)}, may_lack_members_{may_lack_members} {}

  /// Takes in the notes and the failures of a round, and sends what is due.
  void act() {
    if (std::exchange(failures_seen_, comm_.failed().size()) != comm_.failed().size()) {
      tree_ = {comm_.rank, comm_.size, comm_.failed()};
    }
    while (std::optional<note> next = comm_.take()) {
      if (!contains(comm_.failed(), next->from)) take_in(*next);
    }
    if (has_ended()) return spread_end();
    if (!has_decided_) vote();
    if (has_decided_) spread_decision();
  }

  [[nodiscard]] const ballot* decision() const noexcept { return has_decided_ ? &value_ : nullptr; }
  [[nodiscard]] bool has_ended() const noexcept { return ended_by_ != survivor_tree::none; }

 private:
  void take_in(note& heard) {
    if (heard.what == note::kind::forget) {
      ended_by_ = heard.from;
    } else if (heard.what == note::kind::vote) {
      voted_.insert(heard.from);
      if (!has_decided_) value_.merge(heard.value.value());
    } else if (heard.what == note::kind::inquiry) {
      inquirers_.insert(heard.from);
    } else {
      if (!std::exchange(has_decided_, true)) value_ = std::move(heard.value.value());
      informed_.insert(heard.from);
      if (heard.what == note::kind::decided) decided_.insert(heard.from);
    }
  }

  [[nodiscard]] bool all_children_are_in(const std::set<int>& ranks) const {
    return std::ranges::all_of(tree_.children, [&](int child) { return ranks.contains(child); });
  }

  void vote() {
    for (const int child : tree_.children) {
      if (may_lack_members_ && asked_.insert(child).second)
        comm_.send(child, {note::kind::inquiry});
    }
    if (!all_children_are_in(voted_)) return;
    value_.add_failed(comm_.failed());
    if (tree_.parent == survivor_tree::none) {
      has_decided_ = true;
    } else if (std::exchange(voted_to_, tree_.parent) != tree_.parent) {
      comm_.send(tree_.parent, {note::kind::vote, value_});
    }
  }

  void spread_decision() {
    for (const int child : tree_.children) {
      if (informed_.insert(child).second) comm_.send(child, {note::kind::decision, value_});
    }
    if (!all_children_are_in(decided_)) return;
    if (tree_.parent == survivor_tree::none) {
      ended_by_ = comm_.rank;
      spread_end();
    } else if (std::exchange(reported_to_, tree_.parent) != tree_.parent) {
      const bool has_it = informed_.contains(tree_.parent);
      comm_.send(tree_.parent,
                 {note::kind::decided, has_it ? std::nullopt : std::optional{value_}});
    }
  }

  /// A rank that knows of other failures may wait for this one, so all that it has dealt with are
  /// told.
  void spread_end() {
    if (!has_decided_) {
      informed_.merge(voted_);
      informed_.merge(inquirers_);
      if (voted_to_ != survivor_tree::none) informed_.insert(voted_to_);
    }
    for (const int other : informed_) {
      if (other != ended_by_ && !contains(comm_.failed(), other))
        comm_.send(other, {note::kind::forget});
    }
  }

  Comm& comm_;
  ballot value_;
  bool may_lack_members_;
  survivor_tree tree_{comm_.rank, comm_.size, comm_.failed()};
  std::size_t failures_seen_ = comm_.failed().size();
  bool has_decided_ = false;
  std::set<int> asked_;
  std::set<int> inquirers_;
  std::set<int> voted_;
  std::set<int> informed_;  ///< These have the decision, or it is on its way to them.
  std::set<int> decided_;
  int voted_to_ = survivor_tree::none;
  int reported_to_ = survivor_tree::none;
  int ended_by_ = survivor_tree::none;
};

/// Calls `decide` once, with a pointer to the result. That is null only if a rank has freed the
/// communicator without taking part. The result's `failed` has every rank that has not contributed.
template <class Comm, class Decide>
collective::coroutine agree(Comm& comm, ballot own, Decide decide, bool may_lack_members = false) {
  voter<Comm> self{comm, std::move(own), may_lack_members};
  for (bool has_returned = false;;) {
    self.act();
    if ((self.decision() != nullptr || self.has_ended()) && !std::exchange(has_returned, true)) {
      decide(self.decision());
    }
    if (self.has_ended()) co_return;
    co_await collective::end_of_round{comm};
  }
}

}  // namespace mpixx::detail::fault
