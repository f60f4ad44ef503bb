// Queues events, and delivers them from a wait or test of one of the program's threads.
#include "mpixx/core/tool/events.hpp"

#include <chrono>
#include <deque>
#include <memory>
#include <mutex>
#include <vector>

#include "mpixx/core/engine/lane.hpp"

namespace mpixx::detail::tool {
namespace {

constexpr auto of_message = std::to_array<std::string_view>({"source", "tag", "bytes"});
constexpr auto of_sleep = std::to_array<std::string_view>({"nanoseconds"});

constexpr auto types = std::to_array<event_type>({
    {{"unexpected_message", category::messages, "a message came before its receive"},
     true,
     of_message},
    {{"rendezvous_matched", category::messages, "a receive asked for the data of a waiting send"},
     true,
     of_message},
    {{"slept", category::waiting, "a waiting rank woke from sleep"}, false, of_sleep},
});
static_assert(types.size() == std::tuple_size_v<decltype(instrument_panel::wanted)>);

/// Events pile up when the helper works while the program computes, and beyond this are dropped.
constexpr std::size_t most_pending = 1 << 16;

constinit thread_local const event* current_event = nullptr;

struct registration {
  struct callback {
    event_callback call;
    void* user_data = nullptr;
  };

  [[nodiscard]] auto first_callback(safety at_least) const {
    return std::find_if(callbacks.begin() + static_cast<int>(at_least), callbacks.end(),
                        [](const callback& each) { return each.call != nullptr; });
  }
  [[nodiscard]] bool listens() const { return first_callback(safety::none) != callbacks.end(); }

  event_kind kind;
  std::uint32_t context;
  std::array<callback, 4> callbacks{};
  dropped_callback on_dropped{};
  std::int64_t dropped = 0;
};

/// An event to deliver to a registration, or the end of that registration if `last` is set.
struct delivery {
  std::shared_ptr<registration> to;
  event what{};
  std::function<void(safety)> last{};
};

/// Holds the registrations and their pending events. The lane is never taken while `guard` is held,
/// and no callback runs under either.
class event_dispatcher final : task {
 public:
  static event_dispatcher& instance() {
    static auto* const never_destroyed = new event_dispatcher;
    return *never_destroyed;
  }

  void update_wanted() const {
    std::array<bool, types.size()> wanted{};
    for (const auto& [name, each] : registrations)
      wanted[static_cast<int>(each->kind)] |= each->listens();
    // Pairs with the acquire in `announce`.
    for (std::size_t kind = 0; kind < wanted.size(); ++kind) {
      instruments.wanted[kind].store(wanted[kind], std::memory_order_release);
    }
  }

  /// One thread delivers at a time, which keeps the order. Other threads leave their events to it.
  void deliver(std::unique_lock<std::mutex> held) {
    if (std::exchange(delivering_, true)) return;
    while (!pending.empty()) {
      const delivery next = std::move(pending.front());
      pending.pop_front();
      invoke(next, held);
    }
    delivering_ = false;
  }

  std::mutex guard;
  std::map<handle, std::shared_ptr<registration>> registrations;
  std::deque<delivery> pending;

 private:
  event_dispatcher() {
    instruments.record = [](auto... facts) { instance().record(facts...); };
  }

  void record(event_kind kind, std::uint32_t context, const event_values& values) {
    const event what{.name = new_handle(), .kind = kind, .time = ticks_now(), .values = values};
    const std::scoped_lock held{guard};
    for (const auto& [name, each] : registrations) {
      if (each->kind != kind || each->context != context || !each->listens()) continue;
      if (pending.size() < most_pending) {
        pending.push_back({each, what});
      } else {
        ++each->dropped;
      }
    }
    if (!pending.empty() && !std::exchange(deferred_, true)) lane::current->tasks.defer(*this);
  }

  void run() override {
    std::unique_lock held{guard};
    deferred_ = false;
    deliver(std::move(held));
  }

  static void invoke(const delivery& next, std::unique_lock<std::mutex>& held) {
    const bool threads = lane::current != nullptr && lane::current->threads_allowed();
    const safety required = threads ? safety::threads : safety::none;
    registration& to = *next.to;
    auto chosen = to.first_callback(required);
    const bool fits = chosen != to.callbacks.end();
    if (!next.last && !fits) {
      ++to.dropped;
      return;
    }
    if (!fits) chosen = to.first_callback(safety::none);
    const auto callback = chosen != to.callbacks.end() ? *chosen : registration::callback{};
    const dropped_callback on_dropped = to.on_dropped;
    const std::int64_t dropped = on_dropped ? std::exchange(to.dropped, 0) : 0;
    held.unlock();
    if (dropped != 0) on_dropped(dropped, required, callback.user_data);
    if (next.last) {
      next.last(required);
    } else {
      current_event = &next.what;
      callback.call(next.what.name, required);
      current_event = nullptr;
    }
    held.lock();
  }

  bool deferred_ = false;
  bool delivering_ = false;
};

/// Gives access to the dispatcher, and holds its lock for as long as it lives.
struct locked_dispatcher {
  std::shared_ptr<registration>& operator[](handle given) const {
    return find(dispatcher.registrations, given);
  }

  event_dispatcher& dispatcher = event_dispatcher::instance();
  std::unique_lock<std::mutex> held{dispatcher.guard};
};

}  // namespace

std::span<const event_type> event_types() noexcept { return types; }

std::int64_t ticks_now() noexcept {
  return std::chrono::nanoseconds{std::chrono::steady_clock::now().time_since_epoch()}.count();
}

const event& event_of(handle given) {
  if (current_event == nullptr || current_event->name != given)
    throw refusal{refusal::invalid_handle};
  return *current_event;
}

handle open_registration(int type, std::uint32_t context) {
  auto made = std::make_shared<registration>(registration{static_cast<event_kind>(type), context});
  return locked_dispatcher{}
      .dispatcher.registrations.emplace(new_handle(), std::move(made))
      .first->first;
}

void check_registration(handle given) { locked_dispatcher{}[given]; }

void set_callback(handle registration, safety level, event_callback callback, void* user_data) {
  const locked_dispatcher at;
  at[registration]->callbacks[static_cast<int>(level)] = {std::move(callback), user_data};
  at.dispatcher.update_wanted();
}

void set_dropped_callback(handle registration, dropped_callback callback) {
  locked_dispatcher{}[registration]->on_dropped = std::move(callback);
}

void close_registration(handle given, std::function<void(safety required)> last) {
  locked_dispatcher at;
  at.dispatcher.pending.push_back({.to = at[given], .last = std::move(last)});
  at.dispatcher.registrations.erase(given);
  at.dispatcher.update_wanted();
  at.dispatcher.deliver(std::move(at.held));
}

void free_registrations() {
  locked_dispatcher at;
  for (const auto& [name, each] : std::exchange(at.dispatcher.registrations, {})) {
    at.dispatcher.pending.push_back({.to = each, .last = [](safety) {}});
  }
  at.dispatcher.update_wanted();
  at.dispatcher.deliver(std::move(at.held));
}

}  // namespace mpixx::detail::tool
