// The waiting policy, the task queue and the sleeping threads, each without a lane.
#include <catch2/catch_test_macros.hpp>
#include <functional>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "mpixx/core/engine/task_queue.hpp"
#include "mpixx/core/engine/waiting/sleeping_threads.hpp"
#include "mpixx/core/engine/waiting/wait_policy.hpp"
#include "mpixx/core/shm/doorbell.hpp"

namespace mpixx::detail {
namespace {

using namespace std::chrono_literals;
using action = wait_policy::action;

/// A wait whose polls find nothing, on a clock that the test moves.
struct idle_wait {
  explicit idle_wait(bool oversubscribed) : policy{oversubscribed} { policy.spin_time = 1ms; }

  wait_policy::decision after(std::chrono::nanoseconds time) {
    now += time;
    while (!policy.count_idle_poll(waited)) {
    }
    return policy.decide(waited, now);
  }

  wait_policy policy;
  backoff waited;
  wait_policy::clock::time_point now{1h};
};

TEST_CASE("a waiter with a core spins, offers the core now and then, and at last sleeps") {
  idle_wait wait{false};
  CHECK(wait.after(0us).next == action::spin);
  CHECK(wait.after(29us).next == action::spin);
  CHECK(wait.after(1us).next == action::yield);
  CHECK(wait.after(29us).next == action::spin);
  CHECK(wait.after(1us).next == action::yield);
  CHECK(wait.after(939us).next == action::yield);
  CHECK(wait.after(1us).next == action::sleep);
  wait.waited.idle_polls = 0;
  CHECK(wait.after(1s).next == action::spin);
}

TEST_CASE("a waiter on an oversubscribed machine yields after its first poll") {
  idle_wait wait{true};
  CHECK(wait.after(0us).next == action::yield);
  CHECK(wait.waited.idle_polls == 1);
  CHECK(wait.after(0us).next == action::yield);
}

TEST_CASE("only a waiter with a core polls for longer than a millisecond") {
  for (const bool oversubscribed : {false, true}) {
    idle_wait wait{oversubscribed};
    wait.policy.spin_time = 5ms;
    wait.after(0us);
    CHECK((wait.after(1ms).next == action::sleep) == oversubscribed);
    CHECK(wait.after(4ms).next == action::sleep);
  }
}

TEST_CASE("awaited peers are woken at times that double") {
  idle_wait wait{false};
  std::vector<int> times;
  for (int time = 0; time <= 100; ++time) {
    if (wait.after(time == 0 ? 0us : 1us).wake_peers) times.push_back(time);
  }
  CHECK(times == std::vector{5, 10, 20, 40, 80});
}

TEST_CASE("sleeps grow up to a limit") {
  idle_wait wait{false};
  wait.after(0us);
  for (const auto expected : {2ms, 8ms, 32ms, 128ms, 200ms, 200ms}) {
    CHECK(wait_policy::take_sleep_limit(wait.waited) == expected);
  }
}

TEST_CASE("a yield that lost a time slice makes waiters sleep for a while") {
  idle_wait wait{true};
  wait.policy.note_yield(wait.now - 10us, wait.now);
  CHECK(wait.after(0us).next == action::yield);
  wait.policy.note_yield(wait.now - 3ms, wait.now);
  CHECK(wait.after(0us).next == action::sleep);
  wait.waited.idle_polls = 0;
  CHECK(wait.after(1ms).next == action::yield);
}

struct call final : task {
  explicit call(std::function<void()> body) : body{std::move(body)} {}
  void run() override { body(); }

  std::function<void()> body;
};

struct logged_lock {
  void lock() const { log += '['; }
  void unlock() const { log += ']'; }

  std::string& log;
};

TEST_CASE("scheduled tasks run under the lock, and deferred ones outside it, one at a time") {
  static std::string log;
  const auto logging = [](char name) { return call{[name] { log += name; }}; };
  logged_lock held{log};
  task_queue tasks;
  call first = logging('a'), second = logging('b'), third = logging('c');
  call spawning{[&] { tasks.schedule(first); }};
  tasks.on_stalled = [] { log += '!'; };
  tasks.defer(second);
  tasks.defer(third);
  tasks.schedule(spawning);
  tasks.report_stalled();
  CHECK(tasks.run(held));
  CHECK(log == "!a]b[!");
  CHECK(tasks.run(held));
  CHECK_FALSE(tasks.run(held));
  tasks.report_stalled();
  CHECK(log == "!a]b[!]c[");
}

TEST_CASE("the helper's share is the scheduled and the posted tasks, in their order") {
  std::string log;
  const auto logging = [&](char name) { return call{[&log, name] { log += name; }}; };
  task_queue tasks;
  call first = logging('a'), second = logging('b'), third = logging('c'), deferred = logging('!');
  tasks.defer(deferred);
  tasks.schedule(first);
  std::jthread{[&] {
    tasks.post(second);
    tasks.post(third);
  }}.join();
  CHECK(tasks.run_scheduled());
  CHECK_FALSE(tasks.run_scheduled());
  CHECK(log == "abc");
}

TEST_CASE("a leader that nobody wakes returns at its limit") {
  doorbell bell{};
  std::atomic<bool> inside = false;
  lane_lock lock{inside};
  sleeping_threads sleepers{bell};
  const std::scoped_lock held{lock};
  CHECK_FALSE(sleepers.lead(lock, {}, 1ms));
  CHECK_FALSE(sleepers.any());
  CHECK_FALSE(sleepers.has_leader());
}

TEST_CASE("one call wakes the leader and all followers") {
  constexpr int threads = 4;
  doorbell bell{};
  std::atomic<bool> inside = false;
  lane_lock lock{inside};
  lock.end_bias();
  sleeping_threads sleepers{bell};
  int woken = 0;
  {
    std::vector<std::jthread> all(threads);
    for (std::jthread& each : all) {
      each = std::jthread{[&] {
        const std::scoped_lock held{lock};
        if (sleepers.has_leader()) {
          sleepers.follow(lock);
        } else if (!sleepers.lead(lock, {.longest = 1h}, 1h)) {
          return;
        }
        ++woken;
      }};
    }
    for (bool all_sleep = false; !all_sleep; std::this_thread::yield()) {
      const std::scoped_lock held{lock};
      all_sleep = sleepers.count() == threads;
      if (all_sleep) sleepers.wake_all();
    }
  }
  CHECK(woken == threads);
  CHECK_FALSE(sleepers.any());
}

}  // namespace
}  // namespace mpixx::detail
