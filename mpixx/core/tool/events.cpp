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

/// Events beyond this, as when the helper thread works while the program computes, are dropped.
constexpr std::size_t most_pending = 1 << 16;

constinit thread_local const event* being_told = nullptr;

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

/// An event for a registration, or with `last`, that registration's end.
struct notice {
  std::shared_ptr<registration> to;
  event what{};
  std::function<void(safety)> last{};
};

/// The lane is never taken while `guard` is held, and no callback runs under either.
class post_office final : task {
 public:
  static post_office& instance() {
    static auto* const never_destroyed = new post_office;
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

  /// One thread delivers at a time, which keeps the order. Another leaves its notices to that one.
  void deliver(std::unique_lock<std::mutex> held) {
    if (std::exchange(delivering_, true)) return;
    while (!pending.empty()) {
      const notice next = std::move(pending.front());
      pending.pop_front();
      tell(next, held);
    }
    delivering_ = false;
  }

  std::mutex guard;
  std::map<handle, std::shared_ptr<registration>> registrations;
  std::deque<notice> pending;

 private:
  post_office() {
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

  static void tell(const notice& next, std::unique_lock<std::mutex>& held) {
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
      being_told = &next.what;
      callback.call(next.what.name, required);
      being_told = nullptr;
    }
    held.lock();
  }

  bool deferred_ = false;
  bool delivering_ = false;
};

/// The post office, which no other thread uses while this exists.
struct visit {
  std::shared_ptr<registration>& operator[](handle given) const {
    return find(office.registrations, given);
  }

  post_office& office = post_office::instance();
  std::unique_lock<std::mutex> held{office.guard};
};

}  // namespace

std::span<const event_type> event_types() noexcept { return types; }

std::int64_t ticks_now() noexcept {
  return std::chrono::nanoseconds{std::chrono::steady_clock::now().time_since_epoch()}.count();
}

const event& event_of(handle given) {
  if (being_told == nullptr || being_told->name != given) throw refusal{refusal::invalid_handle};
  return *being_told;
}

handle open_registration(int type, std::uint32_t context) {
  auto made = std::make_shared<registration>(registration{static_cast<event_kind>(type), context});
  return visit{}.office.registrations.emplace(new_handle(), std::move(made)).first->first;
}

void check_registration(handle given) { visit{}[given]; }

void set_callback(handle registration, safety level, event_callback callback, void* user_data) {
  const visit at;
  at[registration]->callbacks[static_cast<int>(level)] = {std::move(callback), user_data};
  at.office.update_wanted();
}

void set_dropped_callback(handle registration, dropped_callback callback) {
  visit{}[registration]->on_dropped = std::move(callback);
}

void close_registration(handle given, std::function<void(safety required)> last) {
  visit at;
  at.office.pending.push_back({.to = at[given], .last = std::move(last)});
  at.office.registrations.erase(given);
  at.office.update_wanted();
  at.office.deliver(std::move(at.held));
}

void free_registrations() {
  visit at;
  for (const auto& [name, each] : std::exchange(at.office.registrations, {})) {
    at.office.pending.push_back({.to = each, .last = [](safety) {}});
  }
  at.office.update_wanted();
  at.office.deliver(std::move(at.held));
}

}  // namespace mpixx::detail::tool
