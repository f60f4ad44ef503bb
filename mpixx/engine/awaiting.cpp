// Polls for, parks and wakes asynchronous calls.
#include "mpixx/engine/awaiting.hpp"

#include <mutex>
#include <utility>

#include "mpixx/base/observed_call.hpp"
#include "mpixx/engine/event_loop.hpp"
#include "mpixx/engine/lane.hpp"

namespace mpixx::detail {
namespace {

using namespace std::chrono_literals;

/// About what it costs to wake first the helper and then the executor's thread.
constexpr auto polling_time = 50us;

}  // namespace

/// Guarded by the lane. As a task, it wakes the calls that may have steps to run.
class awaiting::parked_list final : public task {
 public:
  void add(awaiting& call) noexcept {
    call.earlier_ = std::exchange(newest_, &call);
    call.later_ = nullptr;
    if (call.earlier_ != nullptr) call.earlier_->later_ = &call;
  }

  void remove(const awaiting& call) noexcept {
    (call.later_ != nullptr ? call.later_->earlier_ : newest_) = call.earlier_;
    if (call.earlier_ != nullptr) call.earlier_->later_ = call.later_;
  }

  /// `action` may remove the call.
  template <class Action>
  void for_each(Action action) {
    for (awaiting* each = newest_; each != nullptr;) action(*std::exchange(each, each->earlier_));
  }

  void run() override {
    const event_loop::holding_lane holding;
    for_each([](awaiting& call) {
      if (!call.parked_on_->is_collective()) return;
      call.unpark();
      call.wake();
    });
  }

  static parked_list all;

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
  lane::current->expect_threads();
}

bool awaiting::poll(const request& awaited) {
  if (awaited.ready()) return true;
  const observed_call seen{"progress"};
  if (polling_ends_ == clock::time_point{}) polling_ends_ = clock::now() + polling_time;
  lane& home = *lane::current;
  const std::scoped_lock held{home};
  // Too few polls for a wait to yield or sleep, unless the machine is crowded.
  int left = home.crowded() ? 0 : 24;
  home.wait_until([&] { return awaited.ready() || left-- == 0; });
  if (!awaited.ready()) home.progress();
  return awaited.ready();
}

bool awaiting::worth_polling() const noexcept { return clock::now() < polling_ends_; }

void awaiting::park(const request& awaited, const void* context) {
  lane& home = *lane::current;
  if (!awaited.ready()) awaited.state()->home->tie_for_good();
  {
    const std::scoped_lock held{home};
    const event_loop::holding_lane holding;
    if (awaited.ready()) return wake();
    home.add_watcher();
    home.on_stalled_tasks = &parked_list::all;
    polling_ends_ = {};
    context_ = context;
    parked_on_ = awaited.state();
    parked_on_->handler = this;
    parked_list::all.add(*this);
  }
  // Only now will the helper find the lane free, and listen for packets.
  home.wake_helper();
}

void awaiting::unpark() noexcept {
  parked_list::all.remove(*this);
  lane::current->remove_watcher();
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
