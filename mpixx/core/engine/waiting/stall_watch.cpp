// Finds out whether only a packet can end the waits of this process.
#include "mpixx/core/engine/waiting/stall_watch.hpp"

#include <sys/time.h>

#include <csignal>
#include <fstream>

#include "mpixx/core/engine/jobs/other_jobs.hpp"
#include "mpixx/core/engine/lane.hpp"
#include "mpixx/core/engine/waiting/blocked_threads.hpp"

namespace mpixx::detail {
namespace {

/// Stands for "so many packets on this path", in a sum that no other counts would give.
std::uint64_t weight_of(int from, int to, std::uint64_t packets) noexcept {
  const auto mix = [](std::uint64_t bits) {
    bits = (bits ^ bits >> 32) * 0x9e37'79b9'7f4a'7c15;
    bits = (bits ^ bits >> 29) * 0xd6e8'feb8'6659'fd93;
    return bits ^ bits >> 32;
  };
  return packets == 0 ? 0 : mix(mix(std::uint64_t{from + 1U} << 32 | to) + packets);
}

/// An alarm with no handler is only a watchdog, which can end the wait in no other way than we do.
bool has_timer_pending() {
  itimerval timer{};
  struct sigaction action{};
  ::getitimer(ITIMER_REAL, &timer);
  ::sigaction(SIGALRM, nullptr, &action);
  if (timerisset(&timer.it_value) && action.sa_handler != SIG_DFL) return true;
  return std::ifstream{"/proc/self/timers"}.peek() != EOF;
}

/// Whether no thread of the program can act before a wait in MPI has ended.
bool all_threads_wait(const sleeping_threads& sleepers) {
  return count_threads() == 1 + sleepers.count() + passive_threads ||
         other_threads_are_blocked(std::as_bytes(std::span{&sleepers, 1}));
}

}  // namespace

std::optional<traffic_summary> stall_watch::standstill() const {
  if ((lane_.others && lane_.others->any_is_connected()) || moving_data::count != 0 ||
      working_threads != 0 || has_timer_pending() || lane_.tasks.alarm() ||
      lane_.tasks.has_posted()) {
    return std::nullopt;
  }
  // A sleeper that has not been woken has seen all that any other thread did. It may not have seen
  // what neighbours wrote to shared memory while this process was stopped.
  if ((threads_expected_ && !all_threads_wait(lane_.sleepers)) ||
      lane_.sleepers.any_condition_holds() || lane_.tasks.any_condition_holds()) {
    return std::nullopt;
  }
  const process_id self = lane_.self();
  traffic_summary summary;
  bool is_still = true;
  lane_.for_each_lane([&](const lane& one) {
    is_still &= !one.peers.has_backlog();
    for (const auto& each : one.peers.all()) {
      if (each->is_lost) continue;
      const auto [sent, received] = each->path.traffic();
      const int other = each->path.other().rank;
      summary.packets += sent + received;
      is_still &= !each->loans.owes_answer();
      if (each->path.other().job == self.job) {
        summary.balance +=
            weight_of(self.rank, other, sent) - weight_of(other, self.rank, received);
      } else {
        // A transfer may outlast its communicator.
        is_still &= each->is_quiet() && !each->is_mid_message();
      }
    }
  });
  return is_still ? std::optional{summary} : std::nullopt;
}

bool stall_watch::look(time_point since, time_point now, const wait_reason* why) noexcept try {
  credit_loans::review(lane_);
  const bool again = observer != nullptr && observer->look(since, now, why);
  next_look_ = again ? now : now + std::chrono::milliseconds{50};
  return again;
} catch (const std::exception&) {
  observer = nullptr;  // The launcher has gone, or memory is short: the wait itself can go on.
  return false;
}

void stall_watch::explain_awaited_peers(wait_account& account) const {
  lane_.for_each_lane([&](lane& one) {
    for (const peer* other : one.peers.awaited()) {
      account.for_process(other->path.other(), "to receive");
    }
  });
}

}  // namespace mpixx::detail
