// Keeps the records of communicators up to date, and finds operations' obstacles in them.
#include "mpixx/core/fault/ledger.hpp"

#include <csignal>
#include <string>

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/engine/interruption.hpp"
#include "mpixx/core/engine/protocol/receive.hpp"
#include "mpixx/core/shm/shared_memory.hpp"

namespace mpixx::detail::fault {
namespace {

/// In a collective context, the sources from here on are of partitioned transfers, or of groups
/// that are making a communicator. Neither depends on the other members.
constexpr int first_marked_source = 1 << 29;
constexpr int partitioned_ranks = 1 << 28;

std::string describe_failed(const record& known) {
  constexpr std::size_t most_named = 8;
  const rank_set& ranks = known.failed_ranks;
  if (ranks.empty()) return "a process has failed";
  std::vector<std::string> names;
  for (const int rank : std::span{ranks}.first(std::min(ranks.size(), most_named))) {
    names.push_back(std::to_string(rank));
  }
  if (ranks.size() > most_named) names.push_back(text("and {} more", ranks.size() - most_named));
  return ranks.size() == 1 ? text("rank {} has failed", ranks[0])
                           : text("ranks {} have failed", join_with(names, ", "));
}

std::exception_ptr error_for(errc error_class, const record& known) {
  if (known.is_unmade) return std::make_exception_ptr(unmade_communicator());
  if (known.is_cut_short) error_class = errc::proc_failed;
  const std::string words =
      error_class == errc::revoked
          ? text("the communicator has been revoked{}\n  shrinking it gives one that works",
                 known.failed.empty() ? "" : ", and " + describe_failed(known))
      : error_class == errc::proc_failed_pending
          ? text(
                "{}, and the receive from any source is still pending\n"
                "  acknowledge the failure to wait for the other ranks",
                describe_failed(known))
          : text("{}\n  the survivors can revoke the communicator, and shrink it",
                 describe_failed(known));
  return std::make_exception_ptr(process_failure{error_class, words, known.failed_ranks});
}

}  // namespace

error unmade_communicator() {
  return {errc::comm,
          "the call that was to make the communicator has failed, or has not been completed\n"
          "  after a failure it can only be freed"};
}

void ledger::step::run() try {
  is_queued = false;
  (owner.*action)();
} catch (const std::exception& problem) {
  owner.main_.end_job(problem);
}

record& ledger::look_up(std::uint32_t context) {
  auto found = records_.find(context);
  if (found == records_.end()) {
    if (records_.size() > 2 * records_at_sweep_ + 64) {
      std::erase_if(records_, [](const auto& each) { return !context_id::is_taken(each.first); });
      records_at_sweep_ = records_.size();
    }
    found = records_.try_emplace(context).first;
  }
  latest_ = {context, &found->second};
  return update(context, found->second);
}

record& ledger::update(std::uint32_t context, record& known) {
  if (is_current(known)) return known;
  const std::shared_ptr<comm_state> comm = communicator_of(context);
  const bool is_connected = comm && comm->is_connected.load(std::memory_order_acquire);
  known.is_unmade = comm && !is_connected && comm->is_handed_out_early;
  if (!is_connected) return known;
  if (known.comm.expired()) {
    if (known.has_had_comm) known = {};  // The id has come round.
    known.comm = comm;
    known.has_had_comm = true;
    if (known.must_spread) {
      has_late_revocation_ = true;
      review_soon();
    }
  }
  add_failures(known, *comm);
  follow_parents(known, *comm);
  return known;
}

// Every member hears of the parent's revocation or of the failure, so nothing need be spread.
void ledger::follow_parents(record& known, const comm_state& comm) const {
  known.revocations_seen = revocations_;
  if (known.is_revoked) return;
  for (const comm_state* each = comm.revoked_with.get(); each != nullptr;
       each = each->revoked_with.get()) {
    const auto found = records_.find(each->context.value());
    if (found == records_.end()) continue;
    const record& parent = found->second;
    const bool is_of_older_comm = parent.has_had_comm && parent.comm.expired();
    if (parent.is_revoked && !parent.is_cut_short && !is_of_older_comm) known.is_revoked = true;
  }
  known.is_cut_short = !known.is_revoked && comm.carries_collective && !known.failed.empty();
  if (known.is_cut_short) known.is_revoked = true;
}

void ledger::add_failures(record& known, const comm_state& comm) const {
  for (; known.failures_seen < failures_.size(); ++known.failures_seen) {
    const process_id who = failures_[known.failures_seen].who;
    const int rank = comm.remote.rank_of(who);
    if (rank == undefined && comm.local.rank_of(who) == undefined) continue;
    if (known.failed.empty()) known.first_failure = known.failures_seen;
    known.failed.push_back(who);
    if (rank == undefined) continue;
    known.failed_ranks.insert(std::ranges::upper_bound(known.failed_ranks, rank), rank);
    known.wildcards_need = known.failed.size();
  }
}

// Side lanes ask this ledger too, so from now on the main lane's lock guards them.
void ledger::begin_judging() {
  if (main_.faults != nullptr) return;
  has_seen_fault.store(true, std::memory_order_relaxed);
  main_.sides.route_all_for_good();
  main_.for_each_lane([this](lane& each) { each.faults = this; });
}

void ledger::note_failures(std::vector<process_id> failed) {
  std::erase_if(failed, [this](process_id each) { return has_failed(each); });
  if (failed.empty()) return;
  // The others have given this process up, with its host, and count on its silence.
  if (std::ranges::count(failed, main_.self()) != 0) static_cast<void>(std::raise(SIGKILL));
  begin_judging();
  take_last_packets(main_);
  for (const process_id each : failed) {
    if (!is_failed_.insert(each).second) continue;
    failures_.push_back({each, clock::now()});
    departed_.push_back(each);
    main_.for_each_lane([&](lane& one) { one.transports.local().note_death(each); });
  }
  set_alarm();
  review();
}

void ledger::note_leaving(process_id left) {
  if (!has_left_.insert(left).second) return;
  take_last_packets(main_);
  departed_.push_back(left);
}

void ledger::note_revocation(std::uint32_t context) {
  begin_judging();
  record& known = record_of(context);
  known.is_revoked = known.must_spread = true;
  ++revocations_;
  if (const auto comm = known.comm.lock(); comm && comm->is_inter()) {
    record_of(comm->local_half->context.value()).is_revoked = true;
  }
  review_soon();
}

void ledger::set_alarm() {
  if (ripe_failures_ == failures_.size() || std::exchange(alarm_.is_queued, true)) return;
  main_.tasks.schedule_at(failures_[ripe_failures_].heard + time_to_finish, alarm_);
}

void ledger::ripen() {
  const clock::time_point due = clock::now() - time_to_finish;
  while (ripe_failures_ < failures_.size() && failures_[ripe_failures_].heard <= due) {
    ++ripe_failures_;
  }
  set_alarm();
  review();
}

void ledger::review_soon() noexcept {
  if (!std::exchange(review_.is_queued, true)) main_.tasks.schedule(review_);
}

void ledger::review() {
  main_.for_each_lane([this](lane& one) {
    interrupt_transfers(one);
    for (unexpected_message* each = one.unexpected.oldest(); each != nullptr;) {
      unexpected_message& message = *std::exchange(each, each->newer);
      if (is_in_vain(message.key)) discard(message);
    }
  });
  for (const auto reviewer : main_.fault_reviewers) reviewer();
}

bool ledger::is_in_vain(const envelope& message) {
  const record& known = record_of(message.context());
  const bool is_collective = message.context() % 2 != 0 && message.source() < first_marked_source;
  return known.is_revoked ||
         (is_collective && !known.failed.empty() && known.first_failure < ripe_failures_);
}

void ledger::screen(const envelope& message) {
  if (is_in_vain(message)) review_soon();
}

std::exception_ptr ledger::obstacle_to_use(std::uint32_t context) noexcept {
  const record& known = record_of(context);
  return known.refuses_all() ? error_for(errc::revoked, known) : nullptr;
}

std::exception_ptr ledger::failure_of(std::uint32_t context) noexcept {
  const record& known = record_of(context);
  return error_for(known.is_revoked ? errc::revoked : errc::proc_failed, known);
}

std::exception_ptr ledger::obstacle_to_receive(const envelope& pattern) noexcept {
  const record& known = record_of(pattern.context());
  const int source = pattern.source();
  const bool lacks_sender = source == any_source
                                ? known.acknowledged < known.wildcards_need
                                : contains(known.failed_ranks, source % partitioned_ranks);
  return lacks_sender || known.refuses_all() ? failure_of(pattern.context()) : nullptr;
}

std::exception_ptr ledger::stall_of_wildcard(std::uint32_t context) noexcept {
  const record& known = record_of(context);
  const bool stalls = known.acknowledged < known.wildcards_need && !known.is_revoked;
  return stalls ? error_for(errc::proc_failed_pending, known) : nullptr;
}

std::exception_ptr ledger::obstacle_to_reach(std::uint32_t context, process_id other) noexcept {
  return has_failed(other) ? failure_of(context) : obstacle_to_use(context);
}

std::exception_ptr ledger::obstacle_to_collective(const comm_state& members, std::uint32_t context,
                                                  std::size_t failures_that_count) {
  const record& known = record_of(context);
  if (known.refuses_all()) return error_for(errc::revoked, known);
  const auto obstacle_in = [&](const record& own) {
    const bool counts = !own.failed.empty() && own.first_failure < failures_that_count;
    return counts ? error_for(errc::proc_failed, own) : nullptr;
  };
  if (members.is_connected.load(std::memory_order_relaxed)) return obstacle_in(known);
  record of_group;
  add_failures(of_group, members);
  return obstacle_in(of_group);
}

std::exception_ptr ledger::obstacle_to_start(const comm_state& members,
                                             std::uint32_t context) noexcept {
  return obstacle_to_collective(members, context, failures_.size());
}

std::exception_ptr ledger::obstacle_to_finish(const comm_state& members,
                                              std::uint32_t context) noexcept {
  return obstacle_to_collective(members, context, ripe_failures_);
}

}  // namespace mpixx::detail::fault
