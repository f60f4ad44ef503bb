// Waits for, finishes and frees requests.
#include "mpixx/comm/request.hpp"

#include <algorithm>
#include <exception>
#include <mutex>
#include <unordered_map>

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/engine/holding_operation.hpp"
#include "mpixx/core/engine/interruption.hpp"
#include "mpixx/core/engine/lane.hpp"
#include "mpixx/core/engine/protocol/checked_send.hpp"
#include "mpixx/core/engine/protocol/receive.hpp"
#include "mpixx/core/engine/protocol/send.hpp"
#include "mpixx/detail/observed_call.hpp"

namespace mpixx {
namespace detail {

constinit operation finished_send{operation::already_done{}};
constinit request_state& finished_send_state = finished_send;

namespace {

/// The operation's lane is held.
bool is_stalled(const operation& pending) noexcept {
  return pending.may_stall && pending.engine->faults != nullptr && !pending.done() &&
         pending.stall();
}

template <class Condition>
void wait_unless(Condition is_interrupted, const operation& awaited, std::size_t later) {
  const std::scoped_lock held{*awaited.engine};
  constexpr std::size_t longest_burst = 32;
  lane& engine = *awaited.engine;
  engine.peers.packets_wanted = std::min({1 + later, engine.posted.size(), longest_burst});
  engine.wait_until([&] { return awaited.done() || is_interrupted(); },
                    [&](wait_account& account) { awaited.explain(account); });
  engine.peers.packets_wanted = 1;
}

}  // namespace

void wait_for(const operation& awaited) {
  if (!awaited.done()) wait_unless([&] { return is_stalled(awaited); }, awaited, 0);
}

bool wait_unless_faults(const operation& awaited, std::size_t later) {
  wait_unless([&] { return awaited.engine->faults != nullptr; }, awaited, later);
  return awaited.done();
}

void throw_if_stalled(const operation& pending) {
  const std::scoped_lock held{*pending.engine};
  // A program that only asks again and again must still get a message that has come.
  if (is_stalled(pending)) pending.engine->progress();
  if (is_stalled(pending)) std::rethrow_exception(pending.stall());
}

void progress_for(const operation& awaited) {
  const std::scoped_lock held{*awaited.engine};
  awaited.engine->progress();
}

bool tell_when_done(operation& awaited, completion_handler& handler) noexcept {
  if (awaited.done()) return false;
  awaited.engine->side.route_through_main_lane();
  const std::scoped_lock held{*awaited.engine};
  if (!awaited.done()) awaited.handler = &handler;
  return !awaited.done();
}

void send_batched() {
  if (!lane::current->transports.has_network()) return;
  const std::scoped_lock held{*lane::current};
  lane::current->transports.send_batched();
}

}  // namespace detail

namespace {

using detail::fail;
using detail::lane;
using detail::observed_call;
using detail::operation;

/// The contexts of the operations that were freed while pending. The lane guards it.
std::unordered_map<std::uint32_t, std::size_t>& detached_by_context() {
  static auto* const counts = new std::unordered_map<std::uint32_t, std::size_t>;
  return *counts;
}

/// The lane guards it.
struct deleting_handler final : detail::completion_handler {
  void adopt(operation& detached) {
    ++detached_by_context()[detached.context];
    detached.handler = this;
    ++pending;
  }
  void completed(operation& finished) noexcept override {
    --pending;
    if (--detached_by_context().at(finished.context) == 0)
      detached_by_context().erase(finished.context);
    delete &finished;
  }

  std::size_t pending = 0;
};

constinit deleting_handler detached_sends;
constinit deleting_handler other_detached;

/// Follows a stall. Another thread may have ended that since, and the wait then goes on.
[[gnu::cold, gnu::noinline]] void finish_after_stall(request& waited, status& result) {
  const operation& stalled = *waited.state();
  result = {};
  std::unique_lock held{*stalled.engine};
  stalled.engine->wait_until([&] { return stalled.done() || detail::is_stalled(stalled); });
  if (!stalled.done()) std::rethrow_exception(stalled.stall());
  held.unlock();
  waited.finish(result);
}

[[gnu::always_inline]] inline void retire(std::unique_ptr<operation> finished) {
  finished->retire();
}

/// An exception leaves a pending collective, which the other ranks may never join.
void leave_collective(request& left) {
  if (!detail::is_self_contained(left)) {
    lane& engine = *left.state()->engine;
    auto deadline = detail::abandonment_deadline();
    // The revocation must come before the search for deadlocks ends the job.
    if (engine.transports.survives()) {
      deadline = std::min(deadline, std::chrono::steady_clock::now() + std::chrono::seconds{1});
    }
    const std::scoped_lock held{engine};
    engine.wait_until([&] { return left.ready() || std::chrono::steady_clock::now() >= deadline; });
    if (!left.ready() && engine.transports.survives() && left.state()->context != 0) {
      detail::revoke_context(left.state()->context);
      engine.wait_for(*left.state());
    }
    if (!left.ready()) {
      engine.end_job(error{errc::other,
                           "an exception left a collective or partitioned operation that uses the "
                           "program's memory, and it did not finish within MPIXX_ABANDON_SECONDS"});
    }
  }
  left.detach();
}

}  // namespace

void detail::wait_for_detached_sends(lane& engine) {
  const std::scoped_lock held{engine};
  engine.wait_until(
      [&] { return detached_sends.pending == 0 && !credit_loans::any_copy_is_pending(engine); });
}

void detail::wait_for_detached(lane& engine, std::uint32_t context) {
  const std::scoped_lock held{engine};
  if (!detached_by_context().contains(context)) return;
  // The program could not see that a freed receive has stalled, so a failure must end it.
  engine.for_each_lane([&](lane& one) {
    one.posted.for_each([&](receive_operation& each) {
      if (each.context == context && each.handler == &other_detached) each.may_stall = false;
    });
  });
  if (engine.faults != nullptr) engine.faults->review_soon();
  engine.wait_until([&] { return !detached_by_context().contains(context); });
}

void progress() {
  if (lane::current == nullptr) return;
  const observed_call seen{"progress"};
  const std::scoped_lock held{*lane::current};
  lane::current->progress();
}

bool request::is_stalled() const noexcept {
  if (ready() || !state()->may_stall || !detail::has_seen_fault.load(std::memory_order_relaxed))
    return false;
  const std::scoped_lock held{*state()->engine};
  return detail::is_stalled(*state());
}

void request::finish_operation(status& result) {
  if (!active()) {
    result = {};
    return;
  }
  operation& finished = *state();
  if (!finished.done()) [[unlikely]] {
    return finish_after_stall(*this, result);
  }
  finished.active = false;
  std::unique_ptr<operation> owned{finished.persistent ? nullptr : release()};
  try {
    finished.check();
  } catch (...) {
    result = finished.outcome;
    if (owned) retire(std::move(owned));
    throw;
  }
  result = finished.outcome;
  if (owned) retire(std::move(owned));
}

void request::wait(status& result) {
  const observed_call seen{"wait"};
  if (active()) detail::wait_for(*state());
  finish(result);
}

bool request::test(status& result) {
  const observed_call seen{"test"};
  if (!ready()) detail::progress_for(*state());
  if (!ready() && !is_stalled()) return false;
  finish(result);
  return true;
}

void request::peek(status& result) const {
  result = {};
  if (!active()) return;
  result = state()->outcome;
  state()->check();
  result = state()->outcome;
}

void request::start() {
  if (operation_ == nullptr || !state()->persistent) {
    fail(errc::request, "only a persistent request can be started");
  }
  if (operation_->active) {
    fail(errc::request, "the request is still active\n  complete it with a wait or a test first");
  }
  const observed_call seen{"start"};
  auto& started = static_cast<operation&>(*operation_);
  const std::scoped_lock held{*started.engine};
  started.rearm();
  started.start();
  started.active = true;
}

void request::cancel() {
  if (operation_ == nullptr) fail(errc::request, "the null request cannot be cancelled");
  const observed_call seen{"cancel"};
  if (operation_->active) state()->cancel();
}

void request::detach() {
  operation* detached = release();
  if (detached == nullptr || detached == &detail::finished_send) return;
  if (detached->active && !detached->done()) {
    const observed_call seen{"detach"};
    detached->engine->side.route_through_main_lane();
    const std::scoped_lock held{*detached->engine};
    if (!detached->done()) {
      const bool sends = dynamic_cast<detail::send_operation*>(detached) != nullptr ||
                         dynamic_cast<detail::checked_send*>(detached) != nullptr;
      (sends ? detached_sends : other_detached).adopt(*detached);
      detached->engine->helper.start();
      return;
    }
  }
  retire(std::unique_ptr<operation>{detached});
}

void request::abandon() noexcept {
  try {
    if (!ready()) {
      const observed_call seen{"~request"};
      const bool unwinding = std::uncaught_exceptions() != 0;
      if (unwinding || state()->only_receives()) cancel();
      if (unwinding && state()->is_collective()) return leave_collective(*this);
      detail::wait_for(*state());
    }
    detach();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): nobody asked for the result.
  }
}

std::optional<std::size_t> wait_until_any(std::span<const request* const> requests) {
  const auto is_active = [](const request* each) { return each != nullptr && each->active(); };
  const auto first_active = std::ranges::find_if(requests, is_active);
  if (first_active == requests.end()) return std::nullopt;
  auto found = requests.end();
  const auto search = [&] {
    found = std::find_if(first_active, requests.end(),
                         [&](const request* each) { return is_active(each) && each->ready(); });
    return found != requests.end();
  };
  if (!search()) {
    const observed_call seen{"wait_any"};
    const auto why = [&](detail::wait_account& account) {
      for (const request* each : requests) {
        if (is_active(each)) each->state()->explain(account);
      }
    };
    lane* const engine = (*first_active)->state()->engine;
    const bool one_lane = std::ranges::all_of(requests, [&](const request* each) {
      return !is_active(each) || each->state()->engine == engine;
    });
    lane& driven = one_lane ? *engine : *lane::current;
    const std::scoped_lock held{driven};
    if (!one_lane) driven.sides.begin_routing_all();
    const auto has_stalled = [&] {
      found = std::find_if(first_active, requests.end(), [&](const request* each) {
        return is_active(each) && detail::is_stalled(*each->state());
      });
      return found != requests.end();
    };
    driven.wait_until([&] { return search() || (driven.faults != nullptr && has_stalled()); }, why);
    if (!one_lane) driven.sides.end_routing_all();
  }
  return found - requests.begin();
}

}  // namespace mpixx
