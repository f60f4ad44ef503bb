// Adds up each thread's calls, and sends the sums to the launcher.
#include "mpixx/core/debug/profile.hpp"

#include <deque>
#include <list>
#include <mutex>
#include <unordered_map>

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/base/inspection.hpp"
#include "mpixx/core/boot/job.hpp"

namespace mpixx::detail {
namespace {

using clock = std::chrono::steady_clock;

/// The limit for one thread. That is 32 MB of memory, and some 100 MB of the timeline's file.
constexpr std::size_t most_events = 1'000'000;

struct call_totals {
  std::uint64_t count = 0;
  std::uint64_t bytes = 0;
  std::chrono::nanoseconds time{};
};

struct call_event {
  const char* name;
  std::chrono::nanoseconds start;
  std::chrono::nanoseconds length;
  std::uint64_t bytes;
};

struct thread_record {
  std::unordered_map<const char*, call_totals> totals;
  std::deque<call_event> events;
  std::uint64_t left_out = 0;
};

struct process_record {
  clock::time_point began = clock::now();
  /// The origin is on the system clock, because steady clocks do not agree between nodes.
  std::chrono::nanoseconds origin = std::chrono::system_clock::now().time_since_epoch();
  std::mutex guard;
  std::list<thread_record> threads;
};

constinit process_record* recorded = nullptr;

thread_record& own_record() {
  thread_local thread_record* own = nullptr;
  if (own == nullptr) {
    const std::scoped_lock held{recorded->guard};
    own = &recorded->threads.emplace_back();
  }
  return *own;
}

void send_events(job& processes, int thread, const std::deque<call_event>& events) {
  std::string list;
  for (const call_event& each : events) {
    list += text("{},{},{},{},", each.name, each.start.count(), each.length.count(), each.bytes);
    if (list.size() < longest_pmi_line / 2 && &each != &events.back()) continue;
    processes.tell(text("cmd=events thread={} origin={} list={}", thread, recorded->origin.count(),
                        std::exchange(list, {})));
  }
}

}  // namespace

void begin_profile() { recorded = new process_record; }

void record_call(const char* name, clock::time_point began, std::uint64_t bytes) {
  const clock::duration length = clock::now() - began;
  thread_record& own = own_record();
  call_totals& totals = own.totals[name];
  ++totals.count;
  totals.bytes += bytes;
  totals.time += length;
  if (!inspecting.timeline) return;
  if (own.events.size() < most_events) {
    own.events.push_back({name, began - recorded->began, length, bytes});
  } else {
    ++own.left_out;
  }
}

void send_recorded_calls(job& processes) {
  const clock::time_point now = clock::now();
  const std::scoped_lock held{recorded->guard};
  std::uint64_t left_out = 0;
  for (int thread = 0; const thread_record& each : recorded->threads) {
    for (const auto& [name, totals] : each.totals) {
      processes.tell(text("cmd=calls name={} count={} bytes={} nanoseconds={}", name, totals.count,
                          totals.bytes, totals.time.count()));
    }
    send_events(processes, thread++, each.events);
    left_out += each.left_out;
  }
  processes.tell(text("cmd=run nanoseconds={} left_out={}",
                      std::chrono::nanoseconds{now - recorded->began}.count(), left_out));
}

}  // namespace mpixx::detail
