// Writes and reads the log. Its file begins with the number of notices, which is also the futex.
#include "mpixx/core/boot/wire/notice_log.hpp"

#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/base/system/time_slice.hpp"
#include "mpixx/core/boot/wire/channel.hpp"

namespace mpixx::detail {
namespace {

using counter = std::atomic<std::uint32_t>;

off_t offset_of(std::uint32_t index) noexcept {
  return static_cast<off_t>(sizeof(counter) + index * sizeof(notice));
}

mapping map_count(const descriptor& file, int protection) {
  void* const first = ::mmap(nullptr, sizeof(counter), protection, MAP_SHARED, file.get(), 0);
  if (first == MAP_FAILED) fail_system("map the log of failures");
  return mapping{{static_cast<std::byte*>(first), sizeof(counter)}};
}

void futex(const mapping& count, int operation, std::uint32_t value, std::uint32_t bits) noexcept {
  ::syscall(SYS_futex, count.data(), operation, value, nullptr, nullptr, bits);
}

}  // namespace

notice_log::notice_log() : file_{make_machine_memory()} {
  if (::ftruncate(file_.get(), offset_of(0)) != 0) fail_system("make the log of failures");
  count_ = map_count(file_, PROT_READ | PROT_WRITE);
}

void notice_log::append(std::span<const notice> news) {
  auto& count = count_.at<counter>(0);
  const off_t end = offset_of(count.load(std::memory_order_relaxed));
  if (::pwrite(file_.get(), news.data(), news.size_bytes(), end) != std::ssize(as_bytes(news))) {
    fail_system("write to the log of failures");
  }
  // Pairs with the acquire in `catch_up`.
  count.fetch_add(news.size(), std::memory_order_release);
  futex(count_, FUTEX_WAKE_BITSET, INT_MAX, FUTEX_BITSET_MATCH_ANY);
}

notice_reader::notice_reader(descriptor file, int rank, notice_handler handler)
    : file_{std::move(file)},
      count_{map_count(file_, PROT_READ)},
      wake_bit_{1U << rank % 32},
      handler_{std::move(handler)} {}

std::uint32_t notice_reader::catch_up() {
  const std::scoped_lock held{mutex_};
  // Pairs with the release in `append`.
  const std::uint32_t count = count_.at<counter>(0).load(std::memory_order_acquire);
  while (read_ != count) {
    std::array<notice, 256> block;
    const auto news = std::span{block}.first(std::min<std::size_t>(block.size(), count - read_));
    if (::pread(file_.get(), news.data(), news.size_bytes(), offset_of(read_)) !=
        std::ssize(as_bytes(news))) {
      fail_system("read the log of failures");
    }
    handler_(news);
    read_ += news.size();
  }
  return count;
}

void notice_reader::start() {
  if (is_wanted_.exchange(true)) return;
  thread_ = library_thread{"mpixx-notices", thread_role::passive, [this] {
                             ask_for_short_time_slice();
                             is_running_ = true;
                             while (is_wanted_) {
                               futex(count_, FUTEX_WAIT_BITSET, catch_up(), wake_bit_);
                             }
                             is_running_ = false;
                           }};
}

// A reader cannot change the futex, so a call that comes just before the thread sleeps is lost.
void notice_reader::stop() noexcept {
  is_wanted_ = false;
  for (; is_running_; ::sched_yield()) futex(count_, FUTEX_WAKE_BITSET, INT_MAX, wake_bit_);
  thread_.join();
}

}  // namespace mpixx::detail
