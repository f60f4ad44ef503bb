// Gives a transfer its blocking, nonblocking and split forms.
#include "mpixx/core/io/access.hpp"

#include <algorithm>
#include <cerrno>
#include <exception>
#include <mutex>

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/comm/immediate.hpp"
#include "mpixx/core/engine/lane.hpp"
#include "mpixx/core/io/atomic_mode.hpp"
#include "mpixx/core/io/collective/agreement.hpp"
#include "mpixx/core/io/collective/two_phase.hpp"
#include "mpixx/core/io/storage/file_system_error.hpp"
#include "mpixx/core/rma/failures.hpp"

namespace mpixx::detail {
namespace {

using collective::coroutine;

/// Whether only a thread of the program can move this file's data. All ranks have the same answer.
bool needs_program(const file_state& file) noexcept {
  return file.view.form().calls_program || locks_in_window(file);
}

/// Whether the page cache takes or gives the data in less time than waking the worker costs.
bool is_brief(const transfer& mine) noexcept {
  constexpr std::int64_t most_bytes = 32 << 10;
  constexpr std::int64_t most_runs = 8;
  const file_state& file = mine.file;
  return !file.storage.is_remote() && !file.atomic && mine.positions.size() <= most_bytes &&
         file.view.runs_in(mine.positions) <= most_runs;
}

/// Keeps the order in which a process has started its accesses to the same bytes.
status perform_now(transfer& mine) {
  if (mine.file.background.any()) {
    finish_independent_accesses(mine.file, mine.file.view.span_of(mine.positions));
  }
  return mine.perform_independently();
}

/// A request whose coroutine goes back and forth between the lane and the worker thread.
class background_access : public operation, protected blocking_task {
 public:
  void check() final {
    try {
      running_.await_resume();
    } catch (const error& problem) {
      is_reported_ = true;
      raise_on(file_, problem);
    }
  }

  transfer mine;

 protected:
  background_access(file_state& file, direction way, file_place where, const buffer& data)
      : operation{&file.comm().engine},
        mine{file, way, where, data},
        file_{file.shared_from_this()} {}

  /// Takes the access as far as it can go with the lane held, which the caller does.
  void resume() noexcept final {
    if (!running_.done() && !driver_.needs_worker()) driver_.resume();
    if (running_.done()) {
      finished();
      complete();
    } else if (driver_.needs_worker()) {
      engine->worker.submit(*this);
    }
  }

  std::shared_ptr<file_state> file_;
  access_driver driver_{*this};
  coroutine running_;
  bool is_reported_ = false;

 private:
  void block() noexcept final { driver_.resume(); }
  /// Runs with the lane held, before the request completes.
  virtual void finished() noexcept = 0;
};

class independent_access final : public background_access {
 public:
  independent_access(file_state& file, direction way, file_place where, const buffer& data)
      : background_access{file, way, where, data} {}

  /// A write whose request was freed must not fail in silence.
  ~independent_access() override {
    if (write_error_ != 0 && !is_reported_) file_->storage.note_late_error(write_error_);
  }

  /// Returns false if the system refuses a thread. The caller does not hold the lane.
  bool try_to_submit() {
    const byte_range span = file_->view.span_of(mine.positions);
    try {
      engine->worker.start();
    } catch (const error&) {
      return false;
    }
    running_ = perform();
    const std::scoped_lock held{*engine};
    engine->helper.try_to_start();
    auto& pending = file_->background;
    if (pending.started++ == pending.finished) pending.span = span;
    pending.span = {std::min(pending.span.first, span.first), std::max(pending.span.end, span.end)};
    resume();
    return true;
  }

 private:
  coroutine perform() {
    co_await driver_.leave_lane();
    try {
      outcome = mine.perform_independently();
    } catch (const std::exception& problem) {
      const auto* const refusal = dynamic_cast<const file_system_error*>(&problem);
      if (mine.way == direction::write)
        write_error_ = refusal != nullptr ? refusal->error_number : EIO;
      throw;
    }
  }

  void finished() noexcept override {
    // Pairs with the acquire in `finish_independent_accesses`.
    file_->background.finished.fetch_add(1, std::memory_order_release);
  }

  int write_error_ = 0;
};

/// A file's collective accesses run one after another, which gives their collectives the same order
/// on every rank.
class collective_access final : public background_access {
 public:
  collective_access(file_state& file, direction way, file_place where, const buffer& data)
      : background_access{file, way, where, data} {
    context = file.comm().context.value();
  }

  /// Queues the access, and begins it if it is the first. The caller does not hold the lane.
  void enqueue() {
    if (!needs_program(*file_)) engine->worker.start();
    running_ = needs_program(*file_) ? perform_in_call() : perform();
    const std::scoped_lock held{*engine};
    file_->collective_queue.push_back(this);
    engine->helper.try_to_start();
    engine->helper.add_watcher();
    if (file_->collective_queue.size() == 1) resume();
  }

  [[nodiscard]] bool is_collective() const noexcept override { return true; }

 private:
  coroutine perform() {
    co_await move_collectively(mine, driver_);
    if (mine.converts()) co_await driver_.leave_lane();
    outcome = mine.finish();
  }

  /// Each rank moves its own data at once, and only the agreement on errors is left for later.
  coroutine perform_in_call() {
    collective_error result{file_->comm().rank};
    result.attempt([&] { outcome = perform_now(mine); });
    co_await driver_.exchange(file_->comm(), result.exchange());
    result.raise(file_->storage);
  }

  void finished() noexcept override {
    engine->helper.remove_watcher();
    file_->collective_queue.pop_front();
    if (!file_->collective_queue.empty()) engine->tasks.schedule(*file_->collective_queue.front());
  }
};

}  // namespace

status access_independent(file_state& file, direction way, file_place where, const buffer& data) {
  transfer mine{file, way, where, data};
  return perform_now(mine);
}

request start_independent(file_state& file, direction way, file_place where,
                          const buffer& data) try {
  auto access = std::make_unique<independent_access>(file, way, where, data);
  // A brief access may have to wait for an earlier one, which only the worker may do.
  const bool follows_others = file.background.any();
  if (!needs_program(file) && !access->mine.positions.empty() &&
      (follows_others || !is_brief(access->mine)) && access->try_to_submit()) {
    return request{std::move(access)};
  }
  return immediate_request(file.comm().engine, perform_now(access->mine));
} catch (const process_failure&) {
  return failed_request(file.comm().engine, file, std::current_exception());
}

status access_collective(file_state& file, direction way, file_place where, const buffer& data) {
  finish_accesses(file);
  transfer mine{file, way, where, data};
  access_driver in_this_call;
  move_collectively(mine, in_this_call).await_resume();
  return mine.finish();
}

request start_collective(file_state& file, direction way, file_place where,
                         const buffer& data) try {
  check_no_split(file);
  auto access = std::make_unique<collective_access>(file, way, where, data);
  access->enqueue();
  return request{std::move(access)};
} catch (const process_failure&) {
  return failed_request(file.comm().engine, file, std::current_exception());
}

void begin_split(file_state& file, direction way, file_place where, const buffer& data) {
  file.split = {
      .pending = start_collective(file, way, where, data), .from = where.from, .way = way};
}

status end_split(file_state& file, direction way, positioning from) {
  if (!file.split.pending || file.split.way != way || file.split.from != from) {
    fail(errc::io, "no split collective of this kind has begun on \"{}\"", file.storage.name());
  }
  return file.split.pending.wait();
}

}  // namespace mpixx::detail
