// Model-checks the sleep protocol: every interleaving of a sleeper and two wakers, on a machine
// whose plain stores wait in a buffer, as on x86.
#include "mpixx/core/shm/wake.hpp"

#include <algorithm>
#include <array>
#include <catch2/catch_test_macros.hpp>
#include <set>
#include <vector>

namespace mpixx::detail {
namespace {

enum class waker_step : std::uint8_t { publish, look, take_bits, ring, done };
enum class sleeper_step : std::uint8_t { poll, listen, linger, look, asleep, wake_up };
enum class work : std::uint8_t { none, buffered, visible, consumed };

struct waker {
  waker_step step = waker_step::publish;
  work published = work::none;
  auto operator<=>(const waker&) const = default;
};

struct machine {
  std::array<waker, 2> wakers{};
  sleeper_step step = sleeper_step::poll;
  std::uint32_t bits = 0;
  bool bell = false;
  auto operator<=>(const machine&) const = default;

  [[nodiscard]] bool has(work state) const {
    return std::ranges::find(wakers, state, &waker::published) != wakers.end();
  }
};

/// The real protocol's code runs on this, which stands for the word of the machine in hand.
struct model_word {
  static inline std::uint32_t* bits = nullptr;
  static void fetch_or(std::uint32_t mask, std::memory_order /*order*/) { *bits |= mask; }
  static void fetch_and(std::uint32_t mask, std::memory_order /*order*/) { *bits &= mask; }
  static std::uint32_t load(std::memory_order /*order*/) { return *bits; }
  static std::uint32_t exchange(std::uint32_t value, std::memory_order /*order*/) {
    return std::exchange(*bits, value);
  }
};

basic_listeners<model_word> listeners_of(machine& state) {
  model_word::bits = &state.bits;
  return {};
}

struct defences {
  bool lingers;  ///< The sleeper's second step outlasts the stores that were buffered before it.
  bool timed;
};

machine after_waker(machine state, std::size_t which) {
  waker& self = state.wakers[which];
  if (self.step == waker_step::publish) {
    self = {waker_step::look, work::buffered};
  } else if (self.step == waker_step::look) {
    self.step = listeners_of(state).anyone_listening() ? waker_step::take_bits : waker_step::done;
  } else if (self.step == waker_step::take_bits) {
    // An atomic instruction empties the store buffer.
    if (self.published == work::buffered) self.published = work::visible;
    self.step = waker_step::done;
    listeners_of(state).wake([&](listener) { self.step = waker_step::ring; });
  } else if (self.step == waker_step::ring) {
    state.bell = true;
    self.step = waker_step::done;
  }
  return state;
}

machine after_sleeper(machine state, defences with) {
  if (state.step == sleeper_step::poll) {
    for (waker& each : state.wakers) {
      if (each.published == work::visible) each.published = work::consumed;
    }
    state.step = sleeper_step::listen;
  } else if (state.step == sleeper_step::listen) {
    listeners_of(state).listen(listener::caller);
    state.step = sleeper_step::linger;
  } else if (state.step == sleeper_step::linger) {
    if (!with.lingers || !state.has(work::buffered)) state.step = sleeper_step::look;
  } else if (state.step == sleeper_step::look) {
    state.step = state.has(work::visible) ? sleeper_step::wake_up : sleeper_step::asleep;
  } else if (state.step == sleeper_step::asleep) {
    if (state.bell || with.timed) state.step = sleeper_step::wake_up;
  } else {
    listeners_of(state).stop_listening(listener::caller);
    state.bell = false;
    state.step = sleeper_step::poll;
  }
  return state;
}

std::vector<machine> successors(const machine& state, defences with) {
  std::vector<machine> next{after_sleeper(state, with)};
  for (std::size_t which = 0; which < state.wakers.size(); ++which) {
    next.push_back(after_waker(state, which));
    if (state.wakers[which].published == work::buffered) {
      next.emplace_back(state).wakers[which].published = work::visible;
    }
  }
  std::erase(next, state);
  return next;
}

/// Whether some run ends with nothing able to move and work not consumed.
bool can_lose_wake_up(defences with) {
  std::set<machine> seen{machine{}};
  for (std::vector<machine> open{machine{}}; !open.empty();) {
    const machine state = open.back();
    open.pop_back();
    const std::vector<machine> next = successors(state, with);
    if (next.empty() && state.has(work::visible)) return true;
    for (const machine& each : next) {
      if (seen.insert(each).second) open.push_back(each);
    }
  }
  return false;
}

TEST_CASE("either defence alone keeps a wake-up from being lost") {
  CHECK(!can_lose_wake_up({.lingers = true, .timed = false}));
  CHECK(!can_lose_wake_up({.lingers = false, .timed = true}));
}

TEST_CASE("the model finds the lost wake-up when there is no defence") {
  CHECK(can_lose_wake_up({.lingers = false, .timed = false}));
}

}  // namespace
}  // namespace mpixx::detail
