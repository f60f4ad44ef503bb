// Gives a transfer its blocking, nonblocking and split forms.
#include "mpixx/core/io/access.hpp"

#include <exception>
#include <mutex>

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/comm/immediate.hpp"
#include "mpixx/core/engine/lane.hpp"
#include "mpixx/core/io/atomic_mode.hpp"
#include "mpixx/core/io/two_phase.hpp"

namespace mpixx::detail {
namespace {

/// Runs two-phase I/O as deferred tasks, so that the lane is free during system calls. A file's
/// accesses run one after another, which gives their collectives the same order on every rank.
class collective_access final : public operation, task, completion_handler {
 public:
  collective_access(file_state& file, direction way, file_place where, const buffer& data)
      : operation{&file.comm().engine},
        file_{file.shared_from_this()},
        transfer_{file, way, where, data} {}

  /// Queues the access, and runs it if it is the first. The caller does not hold the lane.
  void enqueue() {
    {
      const std::scoped_lock held{*engine};
      file_->collective_queue.push_back(this);
      if (file_->collective_queue.size() > 1) return;
    }
    run();
  }

  void check() override {
    try {
      running_.await_resume();
    } catch (const error& problem) {
      throw file_error{problem, file_};
    }
  }
  [[nodiscard]] bool is_collective() const noexcept override { return true; }

 private:
  collective::coroutine perform() {
    co_await move_collectively(transfer_, pause_);
    outcome = transfer_.finish();
  }

  void run() override {
    if (postpone_while_locking(*this)) return;
    do {
      if (pause_.rest) {
        pause_.rest.resume();
      } else {
        running_ = perform();
      }
      if (running_.done()) return dequeue();
    } while (!must_wait());
  }

  /// Returns true if the awaited collective is pending. Another thread may then run this task.
  bool must_wait() {
    const std::scoped_lock held{*engine};
    if (pause_.awaited.ready()) return false;
    pause_.awaited.state()->handler = this;
    return true;
  }

  void completed(operation& awaited) noexcept override {
    awaited.handler = nullptr;
    awaited.complete();
    engine->tasks.defer(*this);
  }

  void dequeue() {
    const std::scoped_lock held{*engine};
    file_->collective_queue.pop_front();
    if (!file_->collective_queue.empty()) engine->tasks.defer(*file_->collective_queue.front());
    complete();
  }

  std::shared_ptr<file_state> file_;
  transfer transfer_;
  pause_point pause_;
  collective::coroutine running_;
};

}  // namespace

status access_independent(file_state& file, direction way, file_place where, const buffer& data) {
  transfer mine{file, way, where, data};
  mine.prepare();
  mine.move_independently();
  return mine.finish();
}

request start_independent(file_state& file, direction way, file_place where, const buffer& data) {
  return immediate_request(file.comm().engine, access_independent(file, way, where, data));
}

status access_collective(file_state& file, direction way, file_place where, const buffer& data) {
  return start_collective(file, way, where, data).wait();
}

request start_collective(file_state& file, direction way, file_place where, const buffer& data) {
  check_no_split(file);
  auto access = std::make_unique<collective_access>(file, way, where, data);
  access->enqueue();
  return request{std::move(access)};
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
