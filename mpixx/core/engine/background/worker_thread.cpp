// The worker thread's loop.
#include "mpixx/core/engine/background/worker_thread.hpp"

#include <sched.h>

#include "mpixx/core/base/system/sanitizer.hpp"
#include "mpixx/core/engine/lane.hpp"

namespace mpixx::detail {
namespace {

/// A batch thread gets its fair share of a core, but does not preempt another on waking. So the
/// call that submits a task returns before the task runs, even on one core. See sched(7).
void never_preempt_on_waking() noexcept {
  const sched_param none{};
  if (::sched_getscheduler(0) == SCHED_OTHER) ::sched_setscheduler(0, SCHED_BATCH, &none);
}

}  // namespace

void worker_thread::start() {
  const std::scoped_lock held{mutex_};
  launch();
}

void worker_thread::launch() {
  if (running_) return;
  // The thread is passive, because each of its tasks counts as `moving_data`.
  thread_ = {"mpixx-worker", thread_role::passive, [this] { run(); }};
  running_ = true;
  stopping_ = false;
}

void worker_thread::submit(blocking_task& work) noexcept try {
  work.counted_.emplace();
  std::unique_lock held{mutex_};
  launch();
  submitted_.push(work);
  held.unlock();
  has_news_.notify_one();
} catch (const std::exception& problem) {
  lane_.end_job(problem);
}

void worker_thread::stop() noexcept {
  std::unique_lock held{mutex_};
  stopping_ = true;
  library_thread ending = std::move(thread_);
  held.unlock();
  has_news_.notify_one();
  ending.join();
}

void worker_thread::run() noexcept {
  never_preempt_on_waking();
  if (has_blind_sanitizer()) AnnotateIgnoreWritesBegin(__FILE__, __LINE__);
  for (std::unique_lock held{mutex_};; held.lock()) {
    has_news_.wait(held, [&] { return stopping_ || !submitted_.empty(); });
    if (submitted_.empty()) {
      running_ = false;
      break;
    }
    auto& work = static_cast<blocking_task&>(submitted_.pop());
    held.unlock();
    work.block();
    lane_.post(work);
  }
  if (has_blind_sanitizer()) AnnotateIgnoreWritesEnd(__FILE__, __LINE__);
}

}  // namespace mpixx::detail
