// The counters and events that the tool interface in mpixx/core/tool shows.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <initializer_list>

namespace mpixx::detail {

/// A counter that any thread may read. Its writers hold a lock, so it costs what a plain integer
/// does.
class tally {
 public:
  [[nodiscard]] std::uint64_t value() const noexcept {
    return value_.load(std::memory_order_relaxed);
  }
  void set(std::uint64_t value) noexcept { value_.store(value, std::memory_order_relaxed); }
  void add(std::uint64_t amount = 1) noexcept { set(value() + amount); }
  void subtract(std::uint64_t amount = 1) noexcept { set(value() - amount); }
  /// Writers that share no lock use this in place of `add`.
  void add_atomically(std::uint64_t amount) noexcept {
    value_.fetch_add(amount, std::memory_order_relaxed);
  }
  std::uint64_t take() noexcept { return value_.exchange(0, std::memory_order_relaxed); }

 private:
  std::atomic<std::uint64_t> value_ = 0;
};

/// A level, and its high-water mark since a tool last reset that.
struct gauge {
  void raise(std::uint64_t amount) noexcept {
    level.add(amount);
    if (level.value() > peak.value()) peak.set(level.value());
  }

  tally level;
  tally peak;
};

enum class event_kind : std::uint8_t { unexpected, rendezvous, sleep };
using event_values = std::array<std::int64_t, 3>;

/// mpixx/core/tool/variables.cpp says what each counter means. The lane's lock guards all but those
/// of files.
struct alignas(64) instrument_panel {
  /// Raises an event if a tool wants it. The caller holds the lane. `context` is that of the
  /// event's communicator, if it has one.
  void announce(event_kind kind, std::uint32_t context, const event_values& values) const {
    // Pairs with the release by which a tool publishes `record`.
    if (wanted[static_cast<int>(kind)].load(std::memory_order_acquire)) [[unlikely]] {
      record(kind, context, values);
    }
  }

  /// Adds what a side lane has counted.
  void take_over(const instrument_panel& side) noexcept {
    using panel = instrument_panel;
    for (tally panel::* const each :
         {&panel::messages_sent, &panel::bytes_sent, &panel::messages_arrived,
          &panel::bytes_arrived, &panel::unexpected_arrivals, &panel::rendezvous_requests,
          &panel::rendezvous_for_lack_of_credit}) {
      (this->*each).add((side.*each).value());
    }
    unexpected_messages.raise(side.unexpected_messages.level.value());
    unexpected_bytes.raise(side.unexpected_bytes.level.value());
  }

  tally messages_sent, bytes_sent, messages_arrived, bytes_arrived, collectives;
  tally unexpected_arrivals, rendezvous_requests, rendezvous_for_lack_of_credit;
  gauge unexpected_messages, unexpected_bytes;
  tally peers, sleeps, nanoseconds_asleep;
  tally rdma_reads, rdma_writes, rdma_atomics;
  tally file_reads, file_bytes_read, file_writes, file_bytes_written;

  std::array<std::atomic<bool>, 3> wanted{};  ///< This is indexed by `event_kind`.
  void (*record)(event_kind, std::uint32_t, const event_values&) = nullptr;
};

extern constinit instrument_panel instruments;

}  // namespace mpixx::detail
