// What this process knows of failures and revocations, and what that means for each communicator.
#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <unordered_map>
#include <vector>

#include "mpixx/core/engine/lane.hpp"
#include "mpixx/core/fault/note.hpp"
#include "mpixx/core/fault/roster.hpp"
#include "mpixx/error.hpp"

namespace mpixx::detail::fault {

/// What is known of one communicator. It is made on first use, perhaps before the communicator.
struct record {
  [[nodiscard]] bool refuses_all() const noexcept { return is_revoked || is_unmade; }

  std::weak_ptr<comm_state> comm;  ///< This is set once the communicator is connected.
  bool has_had_comm = false;
  bool is_unmade = false;  ///< Its nonblocking constructor has failed, or has yet to end.
  bool is_revoked = false;
  bool must_spread = false;  ///< This process has revoked it, or has been told to.
  /// It carries a collective, and counts as revoked only because a member has failed.
  bool is_cut_short = false;
  std::vector<process_id> failed;  ///< They are of both groups, in the order of the news.
  rank_set failed_ranks;           ///< These are those that calls can address.
  std::size_t acknowledged = 0;
  std::size_t wildcards_need = 0;  ///< So many must be acknowledged to cover `failed_ranks`.
  std::size_t first_failure = 0;   ///< This is the place of `failed[0]` among all failures.
  std::size_t failures_seen = 0;
  std::size_t revocations_seen = 0;

  std::shared_ptr<const roster> members;  ///< This is made for the first note.
  /// So many had failed when this process last spread the revocation, if it has done so.
  std::optional<std::size_t> failed_when_spread;
  std::uint64_t agreements_started = 0;
};

/// Gives the error of any use of a communicator that `is_unmade`.
error unmade_communicator();

/// The process has one. The main lane is held.
class ledger final : public fault_judge {
 public:
  /// For so long after the news of a failure, a collective that does not wait for that very process
  /// may still finish.
  static constexpr std::chrono::milliseconds time_to_finish{20};

  explicit ledger(lane& main) noexcept : main_{main} {}

  /// The reference lasts until another record is asked for.
  record& record_of(std::uint32_t context) {
    const bool is_at_hand = (context & ~1U) == latest_.first && is_current(*latest_.second);
    return is_at_hand ? *latest_.second : look_up(context & ~1U);
  }
  template <class Action>
  void for_each_record(Action action) {
    for (auto& [context, each] : records_) action(context, update(context, each));
  }

  /// Gives up processes that have failed. No packet is being handled.
  void note_failures(std::vector<process_id> failed);
  /// Notes a process of another job that has finalized, and so takes part in nothing any more.
  void note_leaving(process_id left);
  /// Lists the processes that have failed or left, in the order of the news.
  [[nodiscard]] const std::vector<process_id>& departed() const noexcept { return departed_; }
  [[nodiscard]] bool has_departed(process_id who) const noexcept {
    return has_failed(who) || has_left_.contains(who);
  }
  void note_revocation(std::uint32_t context);
  /// Says whether, since this was last asked, a communicator has turned up that was revoked while
  /// it was being made.
  bool has_late_revocation() noexcept { return std::exchange(has_late_revocation_, false); }

  std::exception_ptr obstacle_to_receive(const envelope& pattern) noexcept override;
  std::exception_ptr obstacle_to_reach(std::uint32_t context, process_id other) noexcept override;
  std::exception_ptr obstacle_to_use(std::uint32_t context) noexcept override;
  std::exception_ptr obstacle_to_start(const comm_state& members,
                                       std::uint32_t context) noexcept override;
  std::exception_ptr obstacle_to_finish(const comm_state& members,
                                        std::uint32_t context) noexcept override;
  std::exception_ptr failure_of(std::uint32_t context) noexcept override;
  std::exception_ptr stall_of_wildcard(std::uint32_t context) noexcept override;
  [[nodiscard]] bool has_failed(process_id other) const noexcept override {
    return is_failed_.contains(other);
  }
  void review_soon() noexcept override;
  void screen(const envelope& message) override;

 private:
  using clock = std::chrono::steady_clock;

  struct failure {
    process_id who;
    clock::time_point heard;
  };

  /// Runs a member as a task, and ends the job if that throws.
  struct step final : task {
    step(ledger& owner, void (ledger::*action)()) noexcept : owner{owner}, action{action} {}
    void run() override;

    ledger& owner;
    void (ledger::*action)();
    bool is_queued = false;
  };

  [[nodiscard]] bool is_current(const record& known) const noexcept {
    return known.failures_seen == failures_.size() && known.revocations_seen == revocations_ &&
           !known.comm.expired();
  }
  record& look_up(std::uint32_t context);
  record& update(std::uint32_t context, record& known);
  void add_failures(record& known, const comm_state& comm) const;
  void follow_parents(record& known, const comm_state& comm) const;
  std::exception_ptr obstacle_to_collective(const comm_state& members, std::uint32_t context,
                                            std::size_t failures_that_count);
  [[nodiscard]] bool is_in_vain(const envelope& message);
  void begin_judging();
  void review();
  void set_alarm();
  void ripen();

  lane& main_;
  std::vector<failure> failures_;
  std::size_t ripe_failures_ = 0;  ///< So many are older than `time_to_finish`.
  std::size_t revocations_ = 0;
  std::set<process_id> is_failed_;
  std::set<process_id> has_left_;
  std::vector<process_id> departed_;
  std::unordered_map<std::uint32_t, record> records_;
  /// The record that was last asked for, at first under an id that no communicator has.
  std::pair<std::uint32_t, record*> latest_{1, nullptr};
  bool has_late_revocation_ = false;
  std::size_t records_at_sweep_ = 0;
  step review_{*this, &ledger::review};
  step alarm_{*this, &ledger::ripen};
};

}  // namespace mpixx::detail::fault
