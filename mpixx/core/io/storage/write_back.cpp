// Collects written ranges, and hands them to sync_file_range.
#include "mpixx/core/io/storage/write_back.hpp"

#include <fcntl.h>

#include <algorithm>
#include <exception>
#include <utility>

namespace mpixx::detail {
namespace {

/// Starting a thread costs a few percent of the time to write this much.
constexpr std::int64_t batch_size = std::int64_t{4} << 20;

}  // namespace

void write_back::hull::add(hull other) noexcept {
  first = std::min(first, other.first);
  end = std::max(end, other.end);
}

void write_back::note(int descriptor, std::int64_t first, std::int64_t end) noexcept {
  const std::scoped_lock held{mutex_};
  if (started_.first <= first && end <= started_.end) return;
  waiting_.add({first, end});
  waiting_bytes_ += end - first;
  if (waiting_bytes_ < batch_size || draining_) return;
  thread_.join();
  try {
    thread_ = {"mpixx-writeback", thread_role::passive, [this, descriptor] { drain(descriptor); }};
    draining_ = true;
  } catch (const std::exception&) {
    // Without a thread, the data waits for the next batch or for the sync.
    waiting_bytes_ = 0;
  }
}

void write_back::drain(int descriptor) noexcept {
  std::unique_lock held{mutex_};
  while (waiting_bytes_ >= batch_size) {
    const hull next = std::exchange(waiting_, {});
    waiting_bytes_ = 0;
    started_.add(next);
    held.unlock();
    ::sync_file_range(descriptor, next.first, next.end - next.first, SYNC_FILE_RANGE_WRITE);
    held.lock();
  }
  draining_ = false;
}

void write_back::stop() noexcept {
  std::unique_lock held{mutex_};
  waiting_ = started_ = {};
  waiting_bytes_ = 0;
  library_thread ending = std::move(thread_);
  held.unlock();
  ending.join();
}

}  // namespace mpixx::detail
