// Gives each collective algorithm its blocking, nonblocking and persistent forms.
#include "mpixx/comm/detail/collectives.hpp"

#include <memory>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "mpixx/core/base/inspection.hpp"
#include "mpixx/core/collective/algorithms/selection.hpp"
#include "mpixx/core/collective/checks.hpp"
#include "mpixx/core/collective/engine_comm.hpp"
#include "mpixx/core/collective/shared/call_series.hpp"
#include "mpixx/core/comm/immediate.hpp"
#include "mpixx/core/debug/collective_check.hpp"

namespace mpixx::detail::collective {
namespace {

enum class form : std::uint8_t { blocking, nonblocking, persistent };

/// The tag holds a kind of call, its form and the low 24 bits of its number, so that unrelated
/// calls never match. It also marks an intercommunicator's calls, because their local half carries
/// them beside its own, separately numbered calls.
[[gnu::always_inline]] inline channel channel_for(const comm_state& comm, std::size_t kind,
                                                  form how, std::uint64_t number) noexcept {
  const std::uint32_t tag = static_cast<std::uint32_t>(number) << 7 | (comm.is_inter() ? 64U : 0U) |
                            static_cast<std::uint32_t>(how) << 4 | static_cast<std::uint32_t>(kind);
  return {.context = comm.context.value(),
          .tag = static_cast<int>(tag & 0x7fff'ffff),
          .wraps = static_cast<std::uint32_t>(number >> 24)};
}

/// The kind of the messages with which a series of calls gets its shared buffer.
constexpr std::size_t begins_series = std::variant_size_v<description>;
static_assert(begins_series < 16);

/// Each form is numbered apart, as in MPICH and Open MPI. A persistent request keeps its number.
[[gnu::always_inline]] inline std::uint64_t next_number(comm_state& comm, form how) noexcept {
  instruments.collectives.add();
  return comm.collectives_made[static_cast<std::size_t>(how)]++;
}

[[gnu::always_inline]] inline void check_can_start(const comm_state& comm, std::uint32_t context) {
  if (comm.engine.faults == nullptr) [[likely]] {
    return;
  }
  if (!obstacle_to_start(comm, context)) return;
  // A program may repeat the call until it hears of a revocation.
  comm.engine.progress();
  std::rethrow_exception(obstacle_to_start(comm, context));
}

[[gnu::always_inline]] inline void check_if_wanted(comm_state& comm, const description& what,
                                                   form how) {
  if (inspecting.checks && !obstacle_to_start(comm, comm.context.value())) [[unlikely]] {
    check_collective_call(comm, what, static_cast<std::uint8_t>(how));
  }
}

[[gnu::always_inline]] inline void run_to_end(comm_state& comm, const channel& own_channel,
                                              const description& what) {
  engine_comm transfers{comm, own_channel, nullptr};
  try {
    perform_described(transfers, what).await_resume();
  } catch (...) {
    transfers.note_failure(std::current_exception());
    transfers.round_complete();
  }
  transfers.leave_shared_memory();
  transfers.check();
}

bool has_user_operation(const description& what) {
  const auto of_call = [](const auto& call) {
    if constexpr (requires { call.operation; }) return call.operation.user_function() != nullptr;
    return false;
  };
  return std::visit(of_call, what);
}

class pending_collective final : public operation, task {
 public:
  /// The caller holds the lane.
  pending_collective(comm_state& comm, description what, form how, std::function<void()> then)
      : operation{&comm.engine, comm.context.value()},
        comm_{comm.shared_from_this()},
        what_{std::move(what)},
        types_{types_of(what_)},
        then_{std::move(then)},
        number_{next_number(comm, how)},
        transfers_{comm, channel_for(comm, what_.index(), how, number_), this} {
    persistent = how == form::persistent;
    active = !persistent;
    transfers_.calls_program = has_user_operation(what_);
  }

  void start() override {
    transfers_.forget_failure();
    if (is_refused()) return complete();
    if (!series_) join_series();
    running_ = supervise();
    if (running_.done()) return finish();
    engine->helper.try_to_start();
    engine->helper.add_watcher();
  }

  void check() override { transfers_.check(); }
  [[nodiscard]] bool is_collective() const noexcept override { return true; }

 private:
  /// Suspends the call until the earlier ones of its series have ended. A long call also waits for
  /// the next poll, since ranks that start together would otherwise do all the work in the start.
  struct turn : std::suspend_always {
    [[nodiscard]] bool await_ready() const {
      if (!call.series_->take_turn(call)) return false;
      if (!call.is_long_) return true;
      call.engine->tasks.schedule(call);
      return false;
    }
    void await_suspend(std::coroutine_handle<> rest) const noexcept {
      call.transfers_.resume_when_complete(rest);
    }

    pending_collective& call;
  };

  bool is_refused() noexcept {
    const std::exception_ptr obstacle = obstacle_to_start(*comm_, context);
    if (obstacle) transfers_.note_failure(obstacle);
    return obstacle != nullptr;
  }

  void join_series() {
    const std::optional<std::size_t> bytes = bytes_to_share(transfers_, what_);
    if (!bytes) return;
    is_long_ = *bytes > longest_eager;
    // Calls that take turns cannot overlap, so short ones are left to messages where a round is
    // slow: across a network, and on an oversubscribed host.
    const hierarchy& layout = *transfers_.layout();
    if (!persistent && !is_long_ && (!layout.has_one_host() || layout.oversubscribed)) return;
    std::shared_ptr<call_series>& known = persistent ? series_ : comm_->nonblocking_calls;
    if (!known) {
      const form how = persistent ? form::persistent : form::nonblocking;
      known =
          std::make_shared<call_series>(*comm_, channel_for(*comm_, begins_series, how, number_));
    }
    series_ = known;
  }

  coroutine supervise() {
    if (series_) {
      turn own_turn{{}, *this};
      co_await own_turn;
      if (series_->is_broken() && is_refused()) co_return;
      transfers_.enter_shared_memory(series_->buffer());
    }
    try {
      co_await perform_described(transfers_, what_);
      if (then_ && !transfers_.failed()) then_();
    } catch (...) {
      transfers_.note_failure(std::current_exception());
    }
    // An exception may have left transfers pending.
    co_await end_of_round{transfers_};
  }

  void run() override {
    std::unique_lock held{*engine, std::defer_lock};
    if (transfers_.calls_program) held.lock();
    transfers_.resume();
    if (!running_.done()) return;
    engine->helper.remove_watcher();
    finish();
  }

  void finish() noexcept {
    transfers_.scratch.clear();
    transfers_.leave_shared_memory();
    if (series_) series_->end_turn();
    complete();
  }

  std::shared_ptr<comm_state> comm_;
  description what_;
  std::vector<std::shared_ptr<const type_state>> types_;
  std::function<void()> then_;
  std::uint64_t number_;
  engine_comm transfers_;
  std::shared_ptr<call_series> series_;  ///< Null if the call uses only messages.
  bool is_long_ = false;
  coroutine running_;
};

}  // namespace

void run(comm_state& comm, const description& what) {
  if (const auto meant = check_arguments(comm, what)) return run(comm, *meant);
  const std::scoped_lock held{comm.engine};
  check_can_start(comm, comm.context.value());
  check_if_wanted(comm, what, form::blocking);
  if (is_empty(comm, what)) return;
  const channel own_channel =
      channel_for(comm, what.index(), form::blocking, next_number(comm, form::blocking));
  if (!comm.shared_buffer || !comm.shared_buffer->try_short_call(what)) {
    run_to_end(comm, own_channel, what);
  }
}

void run_in_group(comm_state& members, std::uint32_t context, int tag, const description& what) {
  const std::scoped_lock held{members.engine};
  check_can_start(members, context);
  run_to_end(members, {.context = context, .tag = tag, .by_process = true}, what);
}

request start(comm_state& comm, description what, std::function<void()> then) {
  if (const auto meant = check_arguments(comm, what)) what = std::move(*meant);
  const std::scoped_lock held{comm.engine};
  return start_with_lane_held(comm, std::move(what), std::move(then));
}

request start_with_lane_held(comm_state& comm, description what, std::function<void()> then) {
  check_if_wanted(comm, what, form::nonblocking);
  if (is_empty(comm, what) && !obstacle_to_start(comm, comm.context.value())) {
    if (then) then();
    return immediate_request(comm.engine, {});
  }
  auto pending = std::make_unique<pending_collective>(comm, std::move(what), form::nonblocking,
                                                      std::move(then));
  pending->start();
  return request{std::move(pending)};
}

request persistent(comm_state& comm, description what) {
  if (const auto meant = check_arguments(comm, what)) what = std::move(*meant);
  const std::scoped_lock held{comm.engine};
  check_if_wanted(comm, what, form::persistent);
  return request{
      std::make_unique<pending_collective>(comm, std::move(what), form::persistent, nullptr)};
}

}  // namespace mpixx::detail::collective
