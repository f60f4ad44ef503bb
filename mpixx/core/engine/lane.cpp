// Sets a lane up, and joins its parts.
#include "mpixx/core/engine/lane.hpp"

#include <cstdlib>
#include <thread>

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/base/settings.hpp"
#include "mpixx/core/base/system/limits.hpp"
#include "mpixx/core/boot/complaints.hpp"
#include "mpixx/core/boot/job.hpp"
#include "mpixx/core/engine/jobs/other_jobs.hpp"
#include "mpixx/core/engine/protocol/checked_send.hpp"
#include "mpixx/core/engine/protocol/receive.hpp"
#include "mpixx/core/shm/shared_memory.hpp"

namespace mpixx::detail {

lane* lane::current = nullptr;

lane::lane(job& processes, packet_handler on_call_summary, bool together)
    : transports{processes, together},
      own_lock{transports.local().inside_mpi()},
      sleepers{transports.local().own_bell(listener::caller)} {
  install_handlers();
  peers.set_handler(packet_kind::call_summary, on_call_summary);
}

lane::lane(lane& main, std::size_t number)
    : transports{main.transports, number},
      own_lock{transports.local().inside_mpi()},
      side{*this, main, number},
      sleepers{transports.local().own_bell(listener::caller)},
      faults{main.faults},
      counts{&side.own_counts} {
  allow_threads();
  install_handlers();
}

lane::~lane() = default;

void lane::install_handlers() {
  follow_settings([this] {
    eager_limit = setting{"MPIXX_EAGER_LIMIT"}.number();
    loop.policy.spin_time = std::chrono::microseconds{setting{"MPIXX_SPIN_MICROSECONDS"}.number()};
  });
  peers.set_handler(packet_kind::more,
                    [](peer& from, const packet_header&, std::span<const std::byte> piece) {
                      from.receive_more(piece);
                    });
  peers.set_handler(packet_kind::receipt, checked_send::on_receipt);
  send_operation::install_handlers(*this);
  receive_operation::install_handlers(*this);
}

void lane::add_fault_reviewer(void (*reviewer)()) {
  if (std::ranges::count(fault_reviewers, reviewer) == 0) fault_reviewers.push_back(reviewer);
}

peer& lane::peer_of(process_id other) {
  if (faults != nullptr && faults->has_failed(other)) return peers.lost(other);
  return other.job != self().job ? others->peer_of(other) : peers.on(transports.connect(other));
}

/// Another thread may have been waiting for what this one did. Messages that are left in an outbox
/// must not wait for the program's next call, so the helper thread takes them over.
void lane::hand_over() noexcept try {
  if (sleepers.any()) sleepers.wake_all();
  if (has_backlog()) helper.take_backlog();
} catch (const std::exception& problem) {
  end_job(problem);
}

void lane::post(task& work) noexcept {
  tasks.post(work);
  sleepers.interrupt();
  helper.expect_work();
  helper.wake();
}

void lane::wake_waiters() noexcept {
  if (own_lock.biased()) return sleepers.interrupt();
  const std::scoped_lock held{*this};  // Unlocking wakes the sleepers.
}

void lane::serve_during(const std::function<void()>& blocking, thread_role role, wait_reason why) {
  std::exception_ptr failure;
  std::atomic<bool> done = false;
  const auto call = [&] {
    try {
      blocking();
    } catch (...) {
      failure = std::current_exception();
    }
    // Pairs with the acquire below.
    done.store(true, std::memory_order_release);
    wake_waiters();
  };
  library_thread caller{"mpixx-blocking", role, call};
  {
    const std::scoped_lock held{*this};
    wait_until([&] { return done.load(std::memory_order_acquire); }, why);
  }
  caller.join();
  if (failure) std::rethrow_exception(failure);
}

// Operations in flight point into callers' stacks and peers' memory, so none can be unwound.
void lane::end_job(const std::exception& problem) noexcept {
  // If a peer has died, the launcher's report of that is the one that helps.
  const auto* known = dynamic_cast<const error*>(&problem);
  if (known != nullptr && known->error_class() == errc::proc_aborted) {
    std::this_thread::sleep_for(std::chrono::seconds{1});
  }
  job* const processes = &transports.processes();
  if (dynamic_cast<const std::bad_alloc*>(&problem) == nullptr) {
    complain(processes, problem.what());
  } else {
    const char* const words = "out of memory for arriving messages";
    try {
      complain(processes, words + limit_behind(ENOMEM));
    } catch (const std::bad_alloc&) {
      complain(processes, words);
    }
  }
  transports.processes().abort(1);
  std::abort();
}

void lane::end_job_on(const std::exception_ptr& failure) noexcept {
  try {
    if (failure && !is_fault(failure)) std::rethrow_exception(failure);
  } catch (const std::exception& problem) {
    end_job(problem);
  }
}

}  // namespace mpixx::detail
