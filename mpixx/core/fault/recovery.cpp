// Joins the ledger and the courier to the lane and the launcher, and makes calls of them.
#include "mpixx/core/fault/recovery.hpp"

#include <mutex>
#include <optional>

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/boot/job_news.hpp"
#include "mpixx/core/constructors/comm_builder.hpp"
#include "mpixx/core/engine/interruption.hpp"
#include "mpixx/core/engine/operation.hpp"
#include "mpixx/core/fault/courier.hpp"
#include "mpixx/core/shm/shared_memory.hpp"

namespace mpixx::detail {
namespace {

using fault::ballot;

/// It is never destroyed, as the lane is not.
class recovery_state final : task {
 public:
  explicit recovery_state(lane& main) noexcept : main{main} {}

  /// Any thread may call this, without the lane.
  void hear(process_id who, departure how) {
    // A thread may hold the lane while it waits for an accumulate's lock that this process had.
    if (how == departure::failed && main.transports.on_this_machine(who)) {
      main.transports.local().control_block_of(who.rank).has_died = true;
    }
    const std::scoped_lock held{mutex_};
    news_.emplace_back(who, how);
    if (news_.size() == 1) main.post(*this);
  }

  lane& main;
  fault::ledger known{main};
  fault::courier notes{main, known};

 private:
  void run() override try {
    std::unique_lock held{mutex_};
    const auto news = std::exchange(news_, {});
    held.unlock();
    std::vector<process_id> failed;
    for (const auto& [who, how] : news) {
      how == departure::failed ? failed.push_back(who) : known.note_leaving(who);
    }
    if (!failed.empty() && !main.transports.survives()) {
      fail(errc::proc_aborted, "rank {}{} has ended without MPI_Finalize", failed[0].rank,
           failed[0].job == main.self().job ? "" : " of a connected job");
    }
    known.note_failures(std::move(failed));
    notes.review();
  } catch (const std::exception& problem) {
    main.end_job(problem);
  }

  std::mutex mutex_;
  std::vector<std::pair<process_id, departure>> news_;
};

constinit recovery_state* state = nullptr;

/// An agreement, from its start until it has a decision.
class agreement : public operation, task {
 public:
  explicit agreement(comm_state& comm, bool may_lack_members = false)
      : operation{&comm.engine, comm.context.value()},
        comm_{comm.shared_from_this()},
        may_lack_members_{may_lack_members} {
    if (!comm.is_connected.load(std::memory_order_acquire)) throw fault::unmade_communicator();
  }

  void start() final {
    members_ = state->notes.roster_of(*comm_);
    state->notes.start_agreement(*comm_, contribution(), may_lack_members_,
                                 [this](const ballot* result) {
                                   if (result != nullptr) result_ = *result;
                                   engine->tasks.schedule(*this);
                                 });
  }

  void check() final {
    if (failure_) std::rethrow_exception(failure_);
  }
  void explain(wait_account& account) const final {
    account.for_event("the other survivors of its communicator to agree");
  }
  [[nodiscard]] bool is_collective() const noexcept final { return true; }

 protected:
  std::shared_ptr<comm_state> comm_;
  std::shared_ptr<const fault::roster> members_;

 private:
  [[nodiscard]] virtual ballot contribution() const = 0;
  /// May throw the call's error.
  virtual void conclude(const ballot& result) = 0;

  void run() final {
    try {
      if (!result_) fail(errc::comm, "another rank has freed the communicator without agreeing");
      std::vector<process_id> failed;
      for (const int rank : result_->failed) failed.push_back(members_->member(rank));
      state->known.note_failures(std::move(failed));
      conclude(*result_);
    } catch (...) {
      failure_ = std::current_exception();
    }
    complete();
  }

  bool may_lack_members_;
  std::optional<ballot> result_;
  std::exception_ptr failure_;
};

class flag_agreement final : public agreement {
 public:
  flag_agreement(comm_state& comm, int& flag, bool may_lack_members)
      : agreement{comm, may_lack_members}, flag_{flag} {}

 private:
  [[nodiscard]] ballot contribution() const override {
    ballot own;
    own.flags[members_->group_of(members_->rank())] = flag_;
    const fault::record& known = state->known.record_of(context);
    for (const process_id each : std::span{known.failed}.first(known.acknowledged)) {
      own.acknowledged.push_back(members_->rank_of(each));
    }
    std::ranges::sort(own.acknowledged);
    return own;
  }

  void conclude(const ballot& result) override {
    flag_ = result.flags[members_->group_of(members_->rank()) ^ (comm_->is_inter() ? 1 : 0)];
    if (result.failed == result.acknowledged) return;
    throw process_failure{errc::proc_failed,
                          "the survivors have agreed, but not all of them had acknowledged every "
                          "failure\n  acknowledge the failures, or shrink the communicator",
                          state->known.record_of(context).failed_ranks};
  }

  int& flag_;
};

class shrinking final : public agreement {
 public:
  explicit shrinking(comm_state& comm)
      : agreement{comm},
        builder_{comm, comm.is_inter(), nullptr},
        made{builder_.make(comm.local, comm.remote)} {}

 private:
  [[nodiscard]] ballot contribution() const override {
    const member_record& own = builder_.mine;
    return {.members = {{members_->rank(), own.context, own.half_context, own.buffer_number}}};
  }

  void conclude(const ballot& result) override {
    for (const fault::member_ids& each : result.members) {
      if (fault::contains(result.failed, each.rank)) continue;
      const bool is_local = members_->group_of(each.rank) == members_->group_of(members_->rank());
      (is_local ? builder_.local : builder_.remote)
          .push_back({.process = members_->member(each.rank),
                      .buffer_number = static_cast<std::uint16_t>(each.buffer_number),
                      .context = each.context,
                      .half_context = each.half_context});
    }
    builder_.narrow(*made);
    builder_.connect(*made);
  }

  comm_builder builder_;

 public:
  const std::shared_ptr<comm_state> made;
};

request started(std::unique_ptr<agreement> unstarted) {
  const std::scoped_lock held{state->main};
  unstarted->start();
  return request{std::move(unstarted)};
}

/// Gives a record with the latest news. The lane is held.
fault::record& current_record(const comm_state& comm) {
  state->main.progress();
  return state->known.record_of(comm.context.value());
}

}  // namespace

void watch_for_faults(lane& main) {
  state = new recovery_state{main};
  main.peers.set_handler(packet_kind::recovery, [](peer& from, const packet_header& header,
                                                   std::span<const std::byte> first) {
    state->notes.receive(from, header, first);
  });
  revoke_context = [](std::uint32_t context) { state->notes.revoke(context & ~1U); };
  main.add_fault_reviewer([] { state->notes.review(); });
  const auto hear = [](process_id who, departure how) { state->hear(who, how); };
  main.transports.processes().watch_departures(hear);
  watch_other_jobs(hear);
}

void finish_agreements() {
  const std::scoped_lock held{state->main};
  state->main.wait_until([] { return !state->notes.keeps_decisions(); });
}

void revoke(comm_state& comm) {
  const std::scoped_lock held{state->main};
  state->notes.revoke(comm.context.value());
  state->main.loop.poll();
}

bool is_revoked(comm_state& comm) {
  const std::scoped_lock held{state->main};
  return current_record(comm).is_revoked;
}

group failed_members(comm_state& comm) {
  const std::scoped_lock held{state->main};
  group failed = listed_group(current_record(comm).failed);
  failed.session = comm.local.session;
  return failed;
}

int acknowledge_failures(comm_state& comm, int count) {
  if (count < 0) fail(errc::arg, "the number of failures to acknowledge is {}", count);
  const std::scoped_lock held{state->main};
  fault::record& known = current_record(comm);
  known.acknowledged = std::clamp<std::size_t>(count, known.acknowledged, known.failed.size());
  return static_cast<int>(known.acknowledged);
}

request start_agreement(comm_state& comm, int& flag, bool may_lack_members) {
  return started(std::make_unique<flag_agreement>(comm, flag, may_lack_members));
}

void decline_agreements_of_freed() {
  const std::scoped_lock held{state->main};
  state->notes.answer_orphans();
}

pending_duplicate start_shrink(comm_state& comm) {
  auto unstarted = std::make_unique<shrinking>(comm);
  return {.made = unstarted->made, .completion = started(std::move(unstarted))};
}

std::shared_ptr<comm_state> shrink(comm_state& comm) {
  pending_duplicate pending = start_shrink(comm);
  pending.completion.wait();
  return pending.made->remote.empty() ? nullptr : pending.made;
}

}  // namespace mpixx::detail
