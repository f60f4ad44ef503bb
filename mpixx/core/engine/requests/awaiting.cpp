// Polls for, parks and wakes asynchronous calls.
#include "mpixx/async/detail/awaiting.hpp"

#include <linux/futex.h>
#include <sys/syscall.h>

#include <array>
#include <fstream>
#include <mutex>
#include <string>
#include <utility>

#include "mpixx/async/detail/event_loop.hpp"
#include "mpixx/core/engine/holding_operation.hpp"
#include "mpixx/core/engine/lane.hpp"
#include "mpixx/detail/observed_call.hpp"

namespace mpixx::detail {
namespace {

using namespace std::chrono_literals;

/// About what it costs to wake first the helper and then the executor's thread.
constexpr auto polling_time = 50us;

/// The first line of the last error that a handler was given. The lane guards it.
std::string& last_failure() {
  static auto* const never_destroyed = new std::string;
  return *never_destroyed;
}

/// Whether the main thread sleeps, with no timeout, on a futex that only this process can wake. An
/// `io_context` does so while it has no timer or socket. proc(5) gives the file's format.
bool main_thread_awaits_others() {
  long call = -1;
  std::array<std::uintptr_t, 4> arguments{};
  std::ifstream state{"/proc/self/syscall"};
  state >> call >> std::hex;
  for (std::uintptr_t& each : arguments) state >> each;
  const auto [address, command, value, timeout] = arguments;
  return state && call == SYS_futex && (command & FUTEX_PRIVATE_FLAG) != 0 && timeout == 0;
}

}  // namespace

/// The lane guards this list.
class awaiting::parked_list {
 public:
  void add(awaiting& call) noexcept {
    still_since = {};
    call.earlier_ = std::exchange(newest_, &call);
    call.later_ = nullptr;
    if (call.earlier_ != nullptr) call.earlier_->later_ = &call;
  }

  void remove(const awaiting& call) noexcept {
    still_since = {};
    (call.later_ != nullptr ? call.later_->earlier_ : newest_) = call.earlier_;
    if (call.earlier_ != nullptr) call.earlier_->later_ = call.later_;
  }

  /// `action` may remove the call.
  template <class Action>
  void for_each(Action action) {
    for (awaiting* each = newest_; each != nullptr;) action(*std::exchange(each, each->earlier_));
  }

  /// Wakes the calls that may have deferred steps to run.
  static void wake_collectives() {
    const event_loop::holding_lane holding;
    all.for_each([](awaiting& call) {
      if (!call.parked_on_->is_collective()) return;
      call.unpark();
      call.wake();
    });
  }

  [[nodiscard]] bool empty() const noexcept { return newest_ == nullptr; }

  static parked_list all;
  /// Since when no call was parked or woken and the program was seen asleep, or else zero.
  clock::time_point still_since{};
  clock::time_point next_review{};

 private:
  awaiting* newest_ = nullptr;
};

constinit awaiting::parked_list awaiting::parked_list::all;

void awaiting::await_in_loop(const request& awaited) noexcept {
  if (!awaited.active() || !tell_when_done(*awaited.state(), *this)) event_loop::post(*this);
}

void awaiting::expect_other_threads() noexcept {
  if (lane::current == nullptr) return;
  lane::current->allow_threads();
  lane::current->stalls.expect_threads();
}

bool awaiting::poll(const request& awaited) {
  if (awaited.ready()) return true;
  const observed_call seen{"progress"};
  if (polling_ends_ == clock::time_point{}) polling_ends_ = clock::now() + polling_time;
  lane& engine = *lane::current;
  const std::scoped_lock held{engine};
  // Too few polls for a wait to yield or sleep, unless the machine is oversubscribed.
  int left = engine.transports.oversubscribed() ? 0 : 24;
  engine.wait_until([&] { return awaited.ready() || left-- == 0; });
  if (!awaited.ready()) engine.progress();
  return awaited.ready();
}

bool awaiting::worth_polling() const noexcept {
  return abandoned_at_ != clock::time_point::max() || clock::now() < polling_ends_;
}

void awaiting::begin_to_abandon(const request& awaited) {
  if (abandoned_at_ != clock::time_point::max()) return;
  if (!is_self_contained(awaited)) return;
  abandoned_at_ = abandonment_deadline();
  const std::scoped_lock held{*lane::current};
  // Otherwise the call is in its executor's queue already.
  if (awaited.state()->handler != this) return;
  awaited.state()->handler = nullptr;
  if (parked_on_ != nullptr) unpark();
  const event_loop::holding_lane holding;
  wake();
}

void awaiting::note_failure(const std::exception_ptr& failure) noexcept {
  try {
    std::rethrow_exception(failure);
  } catch (const std::exception& problem) {
    if (lane::current == nullptr) return;
    const std::string_view said = problem.what();
    const std::scoped_lock held{*lane::current};
    last_failure() = said.substr(0, said.find('\n'));
  } catch (...) {  // NOLINT(bugprone-empty-catch): it has no text.
  }
}

void awaiting::end_job_on(const std::exception_ptr& failure) noexcept {
  lane::current->end_job_on(failure);
}

void awaiting::explain_last_failure(wait_account& account) {
  if (last_failure().empty()) return;
  account.for_event("its other asynchronous calls, after one failed: " + last_failure());
}

bool awaiting::review_parked(lane& engine) noexcept try {
  parked_list& parked = parked_list::all;
  if (parked.empty()) return false;
  const clock::time_point now = clock::now();
  if (engine.stalls.observer == nullptr || now < parked.next_review) return true;
  parked.next_review = now + 100ms;
  if (!main_thread_awaits_others()) {
    parked.still_since = {};
    return true;
  }
  if (parked.still_since == clock::time_point{}) parked.still_since = now;
  const auto explain = [&](wait_account& account) {
    explain_last_failure(account);
    parked.for_each([&](const awaiting& call) { call.parked_on_->explain(account); });
  };
  const wait_reason why{explain};
  if (engine.stalls.observer->look(parked.still_since, now, &why)) parked.next_review = now;
  return true;
} catch (const std::exception&) {
  engine.stalls.observer = nullptr;  // The launcher has gone, or memory is short.
  return true;
}

void awaiting::park(const request& awaited, const void* context) {
  lane& engine = *lane::current;
  if (!awaited.ready()) awaited.state()->engine->side.route_through_main_lane();
  {
    const std::scoped_lock held{engine};
    const event_loop::holding_lane holding;
    if (awaited.ready()) return wake();
    engine.helper.start();
    engine.helper.add_watcher();
    engine.tasks.on_stalled = parked_list::wake_collectives;
    polling_ends_ = {};
    context_ = context;
    parked_on_ = awaited.state();
    parked_on_->handler = this;
    parked_list::all.add(*this);
  }
  // Only now will the helper find the lane free, and listen for packets.
  engine.helper.wake();
}

void awaiting::unpark() noexcept {
  parked_list::all.remove(*this);
  lane::current->helper.remove_watcher();
  std::exchange(parked_on_, nullptr)->handler = nullptr;
}

void awaiting::completed(operation& finished) noexcept {
  finished.handler = nullptr;
  finished.complete();
  const event_loop::holding_lane holding;
  if (parked_on_ == nullptr) return event_loop::post(*this);
  unpark();
  wake();
}

void awaiting::abandon_parked(const void* context) noexcept {
  queue<task> abandoned;
  {
    const std::scoped_lock held{*lane::current};
    parked_list::all.for_each([&](awaiting& call) {
      if (call.context_ != context) return;
      call.unpark();
      abandoned.push(call);
    });
  }
  while (!abandoned.empty()) delete static_cast<awaiting*>(&abandoned.pop());
}

}  // namespace mpixx::detail
